// Manifests: encodings, layouts, CSV, JSON Lines, numbers, arrays and lists of labels.

#include "data/sources/manifest/label_list.hpp"
#include "data/sources/manifest/rows/csv_rows.hpp"
#include "tests/fuzz/source_trial.hpp"

namespace {

/// Whatever is put in quotes comes back.
void check_quoting(std::string_view text) {
  std::string quoted = "x,\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  quoted += '"';
  stoker::CsvRow row;
  fuzz::require(stoker::CsvRows(quoted, ',', stoker::Manifest::Quotes::automatic).next(row) &&
                    row.cells.size() == 2 && row.cells[1].text == text,
                "a quoted cell is read as it was written");
}

void check_label_list(const std::string& text) {
  const auto names = stoker::read_label_list('[' + text + ']');
  fuzz::require(!names || std::ranges::count(*names, "") == 0, "a label in a list has a name");
}

}  // namespace

std::vector<std::string> fuzz::seeds() {
  using namespace std::string_literals;
  return {"Title\n\nkind,n,box,text\r\ncat,1,\"[[1, 2], [3, 4]]\",\"a \"\"b\"\"\"\r\ndog,2.5,[],\n",
          "\xef\xbb\xbfKind;w\ncat;1,5\ndog;NA\n\xe9;-2\n",
          "kind\tids\n\"a\t[1 2 3]\nb\t4\n",
          "# list\nm.txt 3\nm.txt  sea lion\n",
          "en\tde\n\"Hi\tHallo\"\n#a\nx\ty\n",
          "Title, v2\nid,label\n20240101.0,1\n,NaN\n3,2.0\n4,1.5\n",
          "m.txt,\nm.txt,3\n.\\m.txt,4\n",
          "\xff\xfek\0,\0n\0\n\0x\0,\0\x31\0"s,
          R"({"kind": "\ud83d\ude00\n", "ids": [1, 2], "label": 1, "o": {"a": ["]"]}})"s + "\n" +
              R"({"kind": null, "ids": [3.5], "label": true, "x": NaN})",
          R"('a\'b', "c\u00e9" 'd\xa0e', 3, sea lion)",
          "n|kind\n1|['a', 'b']\n2|[]\n3|\"c\n4|d\"\n",
          "n, kind\n1, \"a\nb\"\n2, Caf\xc3\xa9\n\0\0"s,
          R"([{"kind": "a"}, {"kind": "b"}])"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  std::string text(fuzz::as_text(data, size));
  check_quoting(text);
  check_label_list(text);
  // So that a list of files can name none outside the scratch folder.
  std::ranges::replace(text, '/', '_');
  std::ranges::replace(text, '\\',
                       text.starts_with('{') && text.find('\0') == std::string::npos ? '\\' : '_');
  const std::string file = fuzz::scratch_file("m.txt", text);
  fuzz::try_source(stoker::Manifest{.path = file});
  fuzz::try_source(stoker::Manifest{.path = file, .labels = {"kind"}});
  fuzz::try_source(stoker::Manifest{.path = file, .leave_out = {"missing", "trailing"}});
  return 0;
}
