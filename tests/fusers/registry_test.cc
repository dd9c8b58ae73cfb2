#include "fusers/registry.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/fusers/fakes.h"

namespace sinter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Registry : public testing::Test {
 protected:
  std::shared_ptr<const Provider> unfused_ = fake_provider({"unfused"});
  std::shared_ptr<const Provider> first_ = fake_provider({"first"});
  ProviderRegistry registry_{{first_, fake_provider({"second"})}, unfused_};
};

TEST_F(Registry, KeepsProvidersInTheOrderOfRegistration) {
  registry_.add(fake_provider({"a third"}));
  EXPECT_THAT(registry_.names(), ElementsAre("first", "second", "a third"));
  ASSERT_EQ(registry_.providers().size(), 3U);
  EXPECT_EQ(registry_.providers().front(), first_);
}

TEST_F(Registry, RefusesADuplicateNameAndKeepsTheFirst) {
  const Error error = error_from([&] { registry_.add(fake_provider({"first"})); });
  EXPECT_EQ(error.code(), ErrorCode::kDuplicateProvider);
  EXPECT_THAT(error.what(), HasSubstr("\"first\""));
  EXPECT_EQ(registry_.find("first"), first_);
}

TEST_F(Registry, RefusesNullEmptyAndReservedNames) {
  EXPECT_EQ(error_from([&] { registry_.add(nullptr); }).code(), ErrorCode::kInvalidArgument);
  EXPECT_EQ(error_from([&] { registry_.add(fake_provider({""})); }).code(), ErrorCode::kInvalidArgument);
  EXPECT_EQ(error_from([&] { registry_.add(unfused_); }).code(), ErrorCode::kDuplicateProvider);
  EXPECT_EQ(error_from([&] { registry_.remove(kUnfusedProvider); }).code(), ErrorCode::kInvalidArgument);
  EXPECT_THAT(registry_.names(), ElementsAre("first", "second"));
}

TEST_F(Registry, ReplacesAProviderThatWasRemoved) {
  registry_.remove("first");
  EXPECT_EQ(registry_.find("first"), nullptr);
  registry_.add(fake_provider({"first"}));
  EXPECT_THAT(registry_.names(), ElementsAre("second", "first"));
}

TEST_F(Registry, RemovingAnUnknownNameSucceeds) {
  registry_.remove("nobody");
  EXPECT_THAT(registry_.names(), ElementsAre("first", "second"));
}

TEST_F(Registry, OnceSealedRefusesChangesAndSaysWhenToMakeThem) {
  registry_.seal();
  for (const Error& error :
       {error_from([&] { registry_.add(fake_provider({"late"})); }), error_from([&] { registry_.remove("first"); }),
        error_from([&] { registry_.remove("nobody"); })}) {
    EXPECT_EQ(error.code(), ErrorCode::kServiceRunning);
    EXPECT_THAT(error.what(), HasSubstr("at the start of the program"));
  }
  EXPECT_THAT(registry_.names(), ElementsAre("first", "second"));
}

TEST_F(Registry, FindsTheReservedProviderWithoutListingIt) {
  EXPECT_EQ(registry_.find(kUnfusedProvider), unfused_);
  EXPECT_THAT(registry_.providers(), testing::Not(testing::Contains(unfused_)));
}

}  // namespace
}  // namespace sinter
