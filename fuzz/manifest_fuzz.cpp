// Manifests: encodings, layouts, CSV, JSON Lines, numbers and arrays.

#include "datasets/csv_rows.hpp"
#include "fuzz/source_trial.hpp"

namespace {

/// Whatever is put in quotes comes back, but for the form of its line ends.
void check_quoting(std::string_view text) {
  std::string quoted = "x,\"";
  std::string expected;
  for (const char c : text) {
    if (c == '\r') continue;
    quoted.append(c == '"' ? 2 : 1, c);
    expected += c;
  }
  quoted += '"';
  stoker::CsvRow row;
  fuzz::require(stoker::CsvRows(quoted, ',').next(row) &&
                    row.cells == std::vector<std::string>{"x", expected},
                "a quoted cell is read as it was written");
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
          R"([{"kind": "a"}, {"kind": "b"}])"};
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::set_cache(false);
  std::string text(fuzz::as_text(data, size));
  check_quoting(text);
  // So that a list of files can name none outside the scratch folder.
  std::ranges::replace(text, '/', '_');
  std::ranges::replace(text, '\\',
                       text.starts_with('{') && text.find('\0') == std::string::npos ? '\\' : '_');
  const std::string file = fuzz::scratch_file("m.txt", text);
  fuzz::try_source(stoker::Manifest{.path = file});
  fuzz::try_source(stoker::Manifest{.path = file, .labels = {"kind"}});
  return 0;
}
