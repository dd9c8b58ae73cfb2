sinter_test(fusers SOURCES cost_model_test.cc registry_test.cc LINKS sinter_fusers)
sinter_device_test(fusion SOURCES corners_test.cc fusion_test.cc LINKS sinter_test_support)
sinter_test(replacement SOURCES replacement_test.cc LINKS sinter_test_support)
