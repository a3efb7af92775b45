#include "launcher/modes/common/side_program.hpp"

namespace ringrun::detail {

int run_synth(CommandLine& command) { hand_over("ringrun-synth", "synth", command); }

}  // namespace ringrun::detail
