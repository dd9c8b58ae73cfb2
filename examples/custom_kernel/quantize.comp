// The kernel for Vulkan, one thread to an element. Its push constants are `Arguments` of kernels.cc.
#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 128) in;

// Buffers arrive as device addresses, and not through descriptors.
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Ints { int at[]; };

layout(push_constant, std430) uniform Arguments {
  Floats x;
  Floats levels;
  Ints code;
  Floats error;
  uint count;
  uint level_count;
  float scale;
};

void main() {
  // A long row of workgroups is folded into a grid, which may add some at the end.
  const uint group = gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z);
  const uint i = group * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (i >= count) return;

  const float value = x.at[i];
  uint best = 0;
  float best_error = value - levels.at[0] * scale;
  for (uint level = 1; level < level_count; ++level) {
    const float difference = value - levels.at[level] * scale;
    if (abs(difference) < abs(best_error)) {
      best = level;
      best_error = difference;
    }
  }
  code.at[i] = int(best);
  error.at[i] = best_error;
}
