add_subdirectory(quickstart)
add_subdirectory(embed)
add_subdirectory(classify)
add_subdirectory(custom_provider)
