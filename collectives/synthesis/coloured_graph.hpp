// An undirected graph with coloured vertices, and what nauty finds out about it.
#pragma once

#include <array>
#include <vector>

namespace ringrun::detail::synthesis {

using Permutation = std::vector<int>;

class ColouredGraph {
 public:
  using Colour = std::array<double, 3>;

  struct Automorphisms {
    std::vector<Permutation> generators;
    double log10_order = 0;
  };

  struct CanonicalForm {
    std::vector<int> position;        // of each vertex
    std::vector<double> certificate;  // equal exactly for isomorphic graphs
  };

  int add_vertex(Colour colour);
  void add_edge(int a, int b);

  // The generators are cut to the first `vertices`, whose colours no later vertex may have.
  Automorphisms automorphisms(int vertices) const;
  CanonicalForm canonical_form() const;

 private:
  // Returns the vertices in canonical order, if that is asked for.
  std::vector<int> run_nauty(bool canonical, Automorphisms& found, int vertices) const;

  std::vector<Colour> colours_;
  std::vector<std::vector<int>> neighbours_;
};

}  // namespace ringrun::detail::synthesis
