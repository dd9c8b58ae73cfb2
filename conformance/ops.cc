// Running what a backend declares, and comparing the results with the interpreter's.
#include <algorithm>
#include <map>

#include "conformance/cases.h"
#include "conformance/check.h"
#include "conformance/reference/expectation.h"
#include "sinter/eval.h"

namespace sinter::conformance {
namespace {

struct Outcome {
  bool has_run = false;
  /// The first. An op that has failed is not tried again.
  std::string failure;
};

class DTypeCheck {
 public:
  DTypeCheck(Device device, DType dtype) : device_(device), dtype_(dtype) {
    for (const Op op : kAllOps) {
      if (capabilities(device).ops.contains(op, dtype)) outcomes.emplace(op, Outcome{});
    }
  }

  // All the ops are evaluated together, so that they share kernels. If that throws, each is tried alone to see whose
  // fault it is.
  void run(const Trial& trial) {
    std::vector<Op> ops;
    for (const auto& [op, outcome] : outcomes) {
      if (outcome.failure.empty()) ops.push_back(op);
    }
    const std::string together = failure_of([&] { compare(ops, trial); });
    if (together.empty()) return;
    for (const Op op : ops) {
      const std::string alone = failure_of([&] { compare({op}, trial); });
      if (!alone.empty()) fail(op, "it is declared, but does not run with " + trial.name + ": " + alone);
    }
    if (std::ranges::all_of(ops, [&](Op op) { return outcomes[op].failure.empty(); })) {
      joint_failure = "they run one by one, but not together with " + trial.name + ": " + together;
    }
  }

  std::map<Op, Outcome> outcomes;
  std::string joint_failure;

 private:
  void fail(Op op, const std::string& failure) {
    if (outcomes[op].failure.empty()) outcomes[op].failure = failure;
  }

  void compare(const std::vector<Op>& ops, const Trial& trial) {
    Operands operands(device_, trial);
    std::vector<Tensor> results;
    std::vector<Op> owners;
    for (const Op op : ops) {
      for (const Tensor& result : record_cases(op, dtype_, operands)) results.push_back(result);
      owners.resize(results.size(), op);
    }
    const Expectation expected(results);
    eval(results).wait();
    for (std::size_t i = 0; i < results.size(); ++i) {
      outcomes[owners[i]].has_run = true;
      const std::string mismatches = expected.mismatches(i, results[i]);
      if (mismatches.empty()) continue;
      fail(owners[i], text_of("its result, ", results[i].dtype(), results[i].shape(), ", is wrong with ", trial.name,
                              ":\n", mismatches));
    }
  }

  Device device_;
  DType dtype_;
};

void check_index_report(Device device, Op op, DType dtype) {
  const Trial trial{.shape = {4}};
  for (const long double index : {4, -5}) {
    Operands operands(device, trial);
    const Tensor result = record_indexing(op, dtype, operands, {1, index});
    if (!result.defined()) return;
    try {
      eval(result).wait();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kIndexOutOfRange) continue;
      throw;
    }
    require(false, "the index ", index, " into an axis of 4 is not reported");
  }
}

}  // namespace

void check_declared_ops(Report& report, DType dtype) {
  DTypeCheck check(report.device, dtype);
  for (const Trial& trial : trials_for(capabilities(report.device))) check.run(trial);
  for (const auto& [op, outcome] : check.outcomes) {
    const bool is_untried = !outcome.has_run && outcome.failure.empty();
    const char* why = op == Op::kCast || op == Op::kBitcast ? "it is declared, but in no other dtype to convert to"
                                                            : "it is declared, but the limits leave no room to try it";
    report.checks.push_back({check_name(op, dtype), is_untried ? why : outcome.failure});
    report.ops_run += outcome.has_run ? 1 : 0;
  }
  if (!check.joint_failure.empty()) report.checks.push_back({text_of("the ops in ", dtype), check.joint_failure});
}

void check_index_reports(Report& report) {
  const OpSet& declared = capabilities(report.device).ops;
  for (const Op op : {Op::kTake, Op::kScatter}) {
    const auto* dtype = std::ranges::find_if(kAllDTypes, [&](DType each) { return declared.contains(op, each); });
    if (dtype == std::end(kAllDTypes)) continue;
    run_check(report, text_of("indices of ", info(op).name), [&] { check_index_report(report.device, op, *dtype); });
  }
}

}  // namespace sinter::conformance
