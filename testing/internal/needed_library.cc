// The whole of two libraries, of which one needs the other. See loader_test.cc.
extern "C" int graphkit_answer() { return 42; }
