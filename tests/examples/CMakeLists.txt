if(TARGET embed)
  sinter_test(embed_input SOURCES embed_input_test.cc LINKS embed_model)
  sinter_device_test(embed SOURCES embed_test.cc LINKS embed_model)

  add_test(NAME quickstart COMMAND quickstart)
  set_tests_properties(quickstart PROPERTIES PASS_REGULAR_EXPRESSION "Fused: .* in 1 kernel\nUnfused: .* kernels"
    ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/quickstart")

  # Where the download fails, the tests of the model skip themselves, or with CI=true fail.
  add_test(NAME fetch_model COMMAND sh -c "\"$0\" || exit 77" ${PROJECT_SOURCE_DIR}/scripts/fetch-model)
  set_tests_properties(fetch_model PROPERTIES FIXTURES_SETUP minilm SKIP_RETURN_CODE 77)
  set_tests_properties(embed.cpu embed.vulkan embed.cuda PROPERTIES
    FIXTURES_REQUIRED minilm SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endif()

if(TARGET classify)
  sinter_test(classify_input SOURCES classify_input_test.cc LINKS classify_model)
  sinter_device_test(classify SOURCES classify_test.cc LINKS classify_model)
  set_tests_properties(classify.cpu classify.vulkan classify.cuda PROPERTIES
    FIXTURES_REQUIRED resnet50 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

  # The program itself, with the other network. timm gives 96.97% and 1.41%.
  add_test(NAME classify_photo COMMAND classify --model resnet18 ${CMAKE_CURRENT_SOURCE_DIR}/data/cat.jpg)
  set_tests_properties(classify_photo PROPERTIES FIXTURES_REQUIRED resnet18
    PASS_REGULAR_EXPRESSION "^ 9[67]\\...%  Egyptian cat\n  1\\...%  tabby" SKIP_REGULAR_EXPRESSION "Run scripts/fetch-model"
    ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/classify")

  foreach(model IN ITEMS resnet18 resnet50)
    add_test(NAME fetch_${model} COMMAND sh -c "\"$0\" ${model} || exit 77" ${PROJECT_SOURCE_DIR}/scripts/fetch-model)
    set_tests_properties(fetch_${model} PROPERTIES FIXTURES_SETUP ${model} SKIP_RETURN_CODE 77)
  endforeach()
endif()

if(TARGET generate)
  sinter_test(generate_input SOURCES generate_input_test.cc LINKS generate_model)
  sinter_device_test(generate SOURCES generate_test.cc LINKS generate_model)
  # On lavapipe, SmolLM2 takes minutes. The program runs it when it is started by hand.
  set_property(TEST generate.vulkan APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-SmolLm2.*)
  add_test(NAME generate_reply COMMAND generate -n 6 -s "Be thorough." "Explain, step by step, how a bill becomes a law.")
  set_tests_properties(generate_reply PROPERTIES
    PASS_REGULAR_EXPRESSION "^When a bill is introduced in\nRead 30 tokens and wrote 6.* tokens/s"
    ENVIRONMENT "SINTER_DEVICE=cpu;SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/generate")

  add_test(NAME fetch_smollm2 COMMAND sh -c "\"$0\" smollm2 || exit 77" ${PROJECT_SOURCE_DIR}/scripts/fetch-model)
  set_tests_properties(fetch_smollm2 PROPERTIES FIXTURES_SETUP smollm2 SKIP_RETURN_CODE 77)
  set_tests_properties(generate_input generate.cpu generate.vulkan generate.cuda generate_reply PROPERTIES
    FIXTURES_REQUIRED smollm2 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\];Run scripts/fetch-model smollm2")
endif()

if(TARGET train)
  sinter_device_test(train SOURCES train_test.cc LINKS gpt)
  target_compile_definitions(train_test PRIVATE
    SINTER_TRAINING_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/data/training.safetensors")

  set(on_cpu SINTER_DEVICE=cpu SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/train)
  find_package(Python3 3.11 COMPONENTS Interpreter)
  if(Python3_FOUND)
    add_test(NAME train_program COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/train_program_test.py)
    set_tests_properties(train_program PROPERTIES ENVIRONMENT "${on_cpu};SINTER_TRAIN=$<TARGET_FILE:train>")
  endif()

  add_test(NAME newton COMMAND newton)
  set_tests_properties(newton PROPERTIES ENVIRONMENT "${on_cpu}"
    PASS_REGULAR_EXPRESSION "29998 entries, in 3 colours.*A minimum, with the variables from 1.000000 to 1.000000")
endif()

if(TARGET custom_provider)
  add_test(NAME custom_provider
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:custom_provider> -DFOLDER=${PROJECT_BINARY_DIR}/tests/cache/custom_provider
            -P ${CMAKE_CURRENT_SOURCE_DIR}/custom_provider_test.cmake)
endif()

# The tests of the package run it on the CPU.
if(TARGET custom_kernel)
  foreach(device IN ITEMS vulkan cuda)
    add_test(NAME custom_kernel.${device} COMMAND custom_kernel)
    set_tests_properties(custom_kernel.${device} PROPERTIES
      ENVIRONMENT "SINTER_DEVICE=${device};SINTER_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/custom_kernel")
  endforeach()
  set_property(TEST custom_kernel.vulkan APPEND PROPERTY ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
  set_tests_properties(custom_kernel.vulkan PROPERTIES FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
  set_tests_properties(custom_kernel.cuda PROPERTIES SKIP_REGULAR_EXPRESSION "cannot open cuda")
endif()
