// Transforms of transforms, for every op. What they record is the same on any device, so most is only interpreted.
#include "tests/tensor/transforms/cases.h"

namespace sinter::test {
namespace {

constexpr double kRounding = 1e-11;
constexpr int kMembers = 3;

Tensor joined(const List& parts) {
  List flat;
  for (const Tensor& part : parts) flat.push_back(reshape(part, {-1}));
  return concat(flat);
}

// The function as one of all its inputs' elements in a row.
auto of_one_vector(const Function& function, const List& like) {
  return [function, like](const Tensor& all) {
    List parts;
    std::int64_t first = 0;
    for (const Tensor& x : like) {
      parts.push_back(reshape(slice(all, 0, first, first + x.size()), x.shape()));
      first += x.size();
    }
    return function(parts);
  };
}

Values dense(const Csr& matrix) {
  const auto offsets = matrix.row_offsets.to_vector<std::int64_t>();
  const auto columns = matrix.column_indices.to_vector<std::int64_t>();
  const Values values = values_of(matrix.values);
  Values all(matrix.rows * matrix.columns);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (std::int64_t k = offsets[row]; k < offsets[row + 1]; ++k) all[(row * matrix.columns) + columns[k]] = values[k];
  }
  return all;
}

template <typename F>
Values dense_jacobian(const F& function, const Tensor& x) {
  const auto column = [&](const Tensor& unit) { return reshape(jvp(function, x, unit).second, {-1}); };
  return interpreted(vmap(column, {.out_axis = 1})(eye(x.size(), f64, kHost)));
}

class Composed : public testing::TestWithParam<Case> {
 protected:
  const Case& case_ = GetParam();
  const List point_ = case_.point(1);
  const List direction_ = noise_like(point_, 3);
};

TEST_P(Composed, SecondDerivativesAgreeInEveryOrderOfModes) {
  const Function f = case_.scalar();
  const Values expected = difference([&](const List& x) { return joined(grad(f)(x)); }, point_, direction_);
  const Values forward_over_reverse = interpreted(joined(hvp(f, point_, direction_)));
  EXPECT_TRUE(are_near(forward_over_reverse, expected, 1e-7));
  const auto along = [&](const List& x) { return sum(joined(grad(f)(x)) * joined(direction_)); };
  EXPECT_TRUE(are_near(interpreted(joined(grad(along)(point_))), forward_over_reverse, kRounding));
  const auto tangent = [&](const List& x) { return jvp(f, x, direction_).second; };
  EXPECT_TRUE(are_near(interpreted(joined(grad(tangent)(point_))), forward_over_reverse, kRounding));
}

TEST_P(Composed, ABackwardPassAsACustomRuleIsTransposedIntoTheTangent) {
  const auto ruled = custom_vjp(case_.function, [&](const List& x, const Tensor&, const Tensor& cotangent) {
    return vjp(case_.function, x).second(cotangent);
  });
  EXPECT_TRUE(are_near(interpreted(jvp(ruled, point_, direction_).second),
                       interpreted(jvp(case_.function, point_, direction_).second), kRounding));
}

TEST_P(Composed, TaylorCoefficientsAreThoseOfNestedTangents) {
  // The inner ops see curves, and not only lines.
  const Function curved = [&](List x) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = point_[i] + expm1(x[i] - point_[i]);
    return case_.function(x);
  };
  const List terms = taylor(curved, point_, direction_, 5);
  Function term = curved;
  for (int order = 0; order < 5; ++order) {
    EXPECT_TRUE(are_near(interpreted(terms[order]), interpreted(term(point_)), kRounding)) << "order " << order;
    term = [this, term, order](const List& x) { return jvp(term, x, direction_).second / (order + 1); };
  }
}

TEST_P(Composed, VmapGivesWhatALoopGivesWhicheverInputsAreShared) {
  const Function f = case_.scalar();
  for (std::size_t shared = 0; shared <= point_.size(); ++shared) {
    if (shared == 0 && point_.size() == 1) continue;
    const auto sharing = [&](List x) {
      if (shared < x.size()) x[shared] = point_[shared];
      return x;
    };
    const auto all_of = [&](const List& x) {
      return joined({case_.function(sharing(x)), joined(grad(f)(sharing(x)))});
    };
    std::vector<List> members(point_.size());
    List expected;
    for (int member = 0; member < kMembers; ++member) {
      const List x = case_.point(member + 1);
      expected.push_back(all_of(x));
      for (std::size_t i = 0; i < x.size(); ++i) members[i].push_back(x[i]);
    }
    List batch;
    for (const List& input : members) batch.push_back(stack(input));
    EXPECT_TRUE(are_near(interpreted(vmap(all_of)(batch)), interpreted(stack(expected)), kRounding)) << shared;
  }
}

TEST_P(Composed, TheGradientOfABatchSumsOverTheMembersThatShareAnInput) {
  const Function f = case_.scalar();
  const List others = case_.point(2);
  const auto with_last = [&](List x, const Tensor& last) {
    x.back() = last;
    return f(x);
  };
  const auto batched = [&](const List& x) {
    return sum(vmap(with_last, {.in_axes = {std::nullopt, -1}})(x, stack({x.back(), others.back()}, -1)));
  };
  const auto looped = [&](const List& x) { return f(x) + with_last(x, others.back()); };
  EXPECT_TRUE(
      are_near(interpreted(joined(grad(batched)(point_))), interpreted(joined(grad(looped)(point_))), kRounding));
}

TEST_P(Composed, SparseJacobiansHaveEveryEntryOfDenseOnes) {
  const auto f = of_one_vector(case_.function, point_);
  const SparseDerivative jacobian = sparse_jacobian(f, joined(case_.point(2)));
  const Tensor x = joined(point_);
  const Values expected = dense_jacobian(f, x);
  EXPECT_TRUE(are_near(dense(jacobian(x)), expected, kRounding));
}

INSTANTIATE_TEST_SUITE_P(Ops, Composed, testing::ValuesIn(cases()), testing::PrintToStringParamName());

TEST(SparseHessians, OfRandomGraphsHaveEveryEntryOfDenseOnes) {
  constexpr std::int64_t kSize = 40;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::int64_t edges = 10 + (8 * static_cast<std::int64_t>(seed));
    const Tensor from = random_tensor({edges}, i64, seed, 0, seed % 2 == 0 ? kSize : 4);
    const Tensor to = random_tensor({edges}, i64, seed + 100, 0, kSize);
    const auto energy = [&](const Tensor& x) { return sum(sin(take(x, from) * take(x, to))); };
    const Tensor x = random_tensor({kSize}, f64, seed);
    const Values expected = dense_jacobian(grad(energy), x);
    const Csr hessian = sparse_hessian(energy, x)(x);
    EXPECT_TRUE(are_near(dense(hessian), expected, kRounding)) << seed;
    EXPECT_LE(hessian.values.size(), 4 * edges);
  }
}

TEST(SparseHessians, ThatAreNotSymmetricAreRight) {
  const auto f = [](const Tensor& x) {
    return sum(square(x) * stop_gradient(roll(x, 1))) + sum(x * square(roll(x, 3)));
  };
  const auto slope = [](const Tensor& x) { return sum(x * stop_gradient(x)) * sum(slice(x, 0, 0, 1)); };
  const auto both = [&](const Tensor& x) { return f(x) + slope(x); };
  const Tensor x = random_tensor({9}, f64, 1);
  EXPECT_TRUE(are_near(dense(sparse_hessian(both, x)(x)), dense_jacobian(grad(both), x), kRounding));
}

}  // namespace
}  // namespace sinter::test
