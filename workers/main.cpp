#include "workers/program/worker.hpp"

int main(int argc, char** argv) { return stoker::run_worker(argc, argv); }
