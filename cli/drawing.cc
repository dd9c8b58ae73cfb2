#include "cli/drawing.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "cli/printable.h"
#include "cli/text.h"

namespace sinter::cli {
namespace {

// In pixels. Long edges run down the gutters between columns, in lanes, and so never cross a box.
constexpr int kBoxWidth = 250;
constexpr int kBoxHeight = 66;
constexpr int kGutter = 40;
constexpr int kRowGap = 34;
constexpr int kLanes = 5;
constexpr int kLaneWidth = 6;
constexpr int kPadding = 9;
constexpr int kLineHeight = 17;
constexpr int kBarHeight = 4;
constexpr std::size_t kLineCharacters = 32;  // What fits in a box, in the page's monospaced font.

struct Box {
  std::set<std::size_t> sources;
  int row = 0;
  int column = 0;

  [[nodiscard]] int left() const { return kGutter + (column * (kBoxWidth + kGutter)); }
  [[nodiscard]] int middle() const { return left() + (kBoxWidth / 2); }
  [[nodiscard]] int top() const { return (kRowGap / 2) + (row * (kBoxHeight + kRowGap)); }
  [[nodiscard]] int bottom() const { return top() + kBoxHeight; }
};

std::vector<Box> connect(const Explanation& plan) {
  std::vector<Box> boxes(plan.segments.size());
  std::map<NodeId, std::size_t> stored_by;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    for (const NodeId id : plan.segments[i].inputs) {
      if (stored_by.contains(id)) boxes[i].sources.insert(stored_by.at(id));
    }
    for (const NodeId id : plan.segments[i].outputs) stored_by[id] = i;
  }
  return boxes;
}

// A box goes just above its first reader, or else those that prepare weights would all share the top row. The longest
// chain keeps to the first column.
void place(std::vector<Box>& boxes) {
  for (Box& box : boxes) {
    for (const std::size_t source : box.sources) box.row = std::max(box.row, boxes[source].row + 1);
  }
  std::multimap<int, Box*, std::greater<>> deepest_first;
  for (Box& box : boxes) deepest_first.emplace(box.row, &box);
  std::set<std::size_t> lowered;
  for (std::size_t i = boxes.size(); i-- > 0;) {
    const int above = boxes[i].row - 1;
    for (const std::size_t source : boxes[i].sources) {
      boxes[source].row = lowered.insert(source).second ? above : std::min(boxes[source].row, above);
    }
  }
  std::map<int, int> boxes_in_row;
  for (const auto& [depth, box] : deepest_first) box->column = boxes_in_row[box->row]++;
}

std::string point(int x, int y) { return " " + std::to_string(x) + "," + std::to_string(y); }

// From the bottom of one row to the top of the next, upright at both ends.
std::string curve(int from_x, int to_x, int to_y) {
  const int halfway = to_y - (kRowGap / 2);
  return " C" + point(from_x, halfway) + point(to_x, halfway) + point(to_x, to_y);
}

Markup draw_edge(const Box& from, const Box& to) {
  const bool is_long = to.row > from.row + 1;
  const int lane = to.left() - (kLaneWidth * (1 + ((from.row + (2 * from.column)) % kLanes)));
  const int start = is_long ? from.left() + kGutter : from.middle();
  const int end = is_long ? to.left() + kGutter : to.middle();
  std::string path = "M" + point(start, from.bottom());
  if (is_long) path += curve(start, lane, from.bottom() + kRowGap) + " V " + std::to_string(to.top() - kRowGap);
  path += curve(is_long ? lane : start, end, to.top());
  return tag("path", {{"class", "edge"}, {"d", path}, {"marker-end", "url(#arrow)"}}, {});
}

// The compositions that the segment computes, and its other ops.
std::string ops_text(const Graph& graph, const ExplainedSegment& segment) {
  std::set<std::string_view> seen;
  std::string text;
  for (const NodeId id : segment.nodes) {
    const Node& node = graph[id];
    const std::string_view name = node.tag.empty() ? info(node.op).name : node.tag;
    const bool is_work = !node.operands.empty() && node.op != Op::kView;
    if (is_work && seen.insert(name).second) append_item(text, printable(name));
  }
  return text.empty() ? "copy or fill" : text;
}

Markup draw_line(const Box& box, int line, const char* style, const std::string& text) {
  std::size_t end = 0;
  for (std::size_t i = 0; i < kLineCharacters - 1 && end < text.size(); ++i) {
    end += std::max<std::size_t>(printable_length(std::string_view(text).substr(end)), 1);
  }
  const std::string x = std::to_string(box.left() + kPadding);
  const std::string y = std::to_string(box.top() + (line * kLineHeight));
  return tag("text", {{"class", style}, {"x", x}, {"y", y}}, end + 1 < text.size() ? text.substr(0, end) + "…" : text);
}

Markup draw_rectangle(const char* style, int x, int y, int width, int height) {
  using std::to_string;
  return tag("rect",
             {{"class", style},
              {"x", to_string(x)},
              {"y", to_string(y)},
              {"width", to_string(width)},
              {"height", to_string(height)}},
             {});
}

double time_of(const Explanation& plan, const ExplainedSegment& segment) {
  return plan.measured_seconds > 0 ? segment.measured_seconds : segment.seconds;
}

Markup draw_box(const Explanation& plan, std::size_t position, const Box& box, double longest) {
  const ExplainedSegment& segment = plan.segments[position];
  const double seconds = time_of(plan, segment);
  const int bar = longest > 0 ? static_cast<int>(kBoxWidth * seconds / longest) : 0;
  const std::string ops = ops_text(plan.graph, segment);
  std::string stored;
  for (const NodeId id : segment.outputs) append_item(stored, type_text(plan.graph[id]));
  return tag("a", {{"href", "#" + segment_id(position)}},
             tag("title", ops) + draw_rectangle("box", box.left(), box.top(), kBoxWidth, kBoxHeight) +
                 draw_rectangle("bar", box.left(), box.bottom() - kBarHeight, bar, kBarHeight) +
                 draw_line(box, 1, "name", segment_title(plan, position) + ", " + duration_text(seconds)) +
                 draw_line(box, 2, "ops", ops) + draw_line(box, 3, "type", stored));
}

}  // namespace

Markup draw_segments(const Explanation& plan) {
  std::vector<Box> boxes = connect(plan);
  place(boxes);
  double longest = 0;
  for (const ExplainedSegment& segment : plan.segments) longest = std::max(longest, time_of(plan, segment));

  Markup drawing = tag(
      "marker",
      {{"id", "arrow"}, {"markerWidth", "6"}, {"markerHeight", "6"}, {"refX", "6"}, {"refY", "3"}, {"orient", "90"}},
      tag("path", {{"d", "M 0,0 6,3 0,6 Z"}}, {}));
  int width = 0;
  int height = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    Markup edges;
    for (const std::size_t source : boxes[i].sources) edges += draw_edge(boxes[source], boxes[i]);
    drawing += tag("g", edges + draw_box(plan, i, boxes[i], longest)) + "\n";
    width = std::max(width, boxes[i].left() + kBoxWidth + kGutter);
    height = std::max(height, boxes[i].bottom() + kRowGap);
  }
  return tag("svg", {{"width", std::to_string(width)}, {"height", std::to_string(height)}}, drawing);
}

std::string segment_id(std::size_t position) { return "segment-" + std::to_string(position + 1); }

std::string segment_title(const Explanation& plan, std::size_t position) {
  return std::to_string(position + 1) + ". " + printable(plan.segments[position].provider);
}

std::string type_text(const Node& node) { return std::string(name(node.dtype)) + to_string(node.shape); }

}  // namespace sinter::cli
