sinter_test(graph SOURCES graph_test.cc LINKS sinter_graph)
sinter_test(ir SOURCES archive_test.cc index_test.cc small_vector_test.cc LINKS sinter_ir)
