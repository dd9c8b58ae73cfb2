sinter_test(graph SOURCES graph_test.cc LINKS sinter_graph)
