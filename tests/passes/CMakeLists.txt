sinter_test(passes
  SOURCES layout_test.cc memory_planning_test.cc random_plan_test.cc rewrite_test.cc selection_test.cc
  LINKS sinter_interpreter sinter_passes)
