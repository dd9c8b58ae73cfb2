sinter_test(fusers SOURCES cost_model_test.cc registry_test.cc LINKS sinter_fusers)
