#include "collectives/synthesis/coloured_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

// nauty's header is C11, and defines short macros: this file stays out of unity builds.
#define _Thread_local thread_local
#include <nausparse.h>

namespace ringrun::detail::synthesis {
namespace {

// nauty's callback takes no context.
thread_local ColouredGraph::Automorphisms* collected = nullptr;
thread_local int collected_vertices = 0;

void collect_generator(int, int* images, int*, int, int, int) {
  collected->generators.emplace_back(images, images + collected_vertices);
}

}  // namespace

int ColouredGraph::add_vertex(Colour colour) {
  colours_.push_back(colour);
  neighbours_.emplace_back();
  return int(colours_.size()) - 1;
}

void ColouredGraph::add_edge(int a, int b) {
  neighbours_[a].push_back(b);
  neighbours_[b].push_back(a);
}

std::vector<int> ColouredGraph::run_nauty(bool canonical, Automorphisms& found,
                                          int vertices) const {
  const int size = int(colours_.size());
  std::vector<std::size_t> offsets;
  std::vector<int> degrees;
  std::vector<int> edges;
  for (const std::vector<int>& list : neighbours_) {
    offsets.push_back(edges.size());
    degrees.push_back(int(list.size()));
    edges.insert(edges.end(), list.begin(), list.end());
  }
  SG_DECL(input);
  input.nv = size;
  input.nde = input.elen = edges.size();
  input.vlen = input.dlen = size;
  input.v = offsets.data();
  input.d = degrees.data();
  input.e = edges.data();

  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int vertex) { return colours_[vertex]; });
  std::vector<int> cell_goes_on(size);
  for (int at = 0; at + 1 < size; ++at) {
    cell_goes_on[at] = colours_[order[at]] == colours_[order[at + 1]];
  }

  DEFAULTOPTIONS_SPARSEGRAPH(options);
  options.defaultptn = FALSE;
  options.getcanon = canonical;
  options.userautomproc = collect_generator;
  collected = &found;
  collected_vertices = vertices;
  std::vector<int> orbits(size);
  statsblk statistics;
  SG_DECL(relabelled);
  sparsenauty(&input, order.data(), cell_goes_on.data(), orbits.data(), &options, &statistics,
              &relabelled);
  SG_FREE(relabelled);
  collected = nullptr;
  found.log10_order = std::log10(statistics.grpsize1) + statistics.grpsize2;
  return order;
}

ColouredGraph::Automorphisms ColouredGraph::automorphisms(int vertices) const {
  Automorphisms found;
  run_nauty(false, found, vertices);
  return found;
}

ColouredGraph::CanonicalForm ColouredGraph::canonical_form() const {
  Automorphisms unused;
  const std::vector<int> order = run_nauty(true, unused, 0);
  CanonicalForm form{.position = std::vector<int>(order.size())};
  for (int at = 0; at < int(order.size()); ++at) form.position[order[at]] = at;
  std::vector<double>& out = form.certificate;
  for (const int vertex : order) {
    out.insert(out.end(), colours_[vertex].begin(), colours_[vertex].end());
    out.push_back(double(neighbours_[vertex].size()));
    for (const int other : neighbours_[vertex]) out.push_back(form.position[other]);
    std::sort(out.end() - std::ssize(neighbours_[vertex]), out.end());
  }
  return form;
}

}  // namespace ringrun::detail::synthesis
