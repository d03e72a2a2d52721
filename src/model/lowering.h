// What one GPU of a worker runs and stores for a model under a layout.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/reach.h"
#include "kernel/shape.h"
#include "layout/layout.h"

namespace servefit {

struct Model;

/// Where time goes, as `--explain` shows it.
enum class Part : std::uint8_t {
  projections,  ///< products of attention and recurrent layers
  mlp,          ///< dense MLPs, shared experts and routers
  experts,      ///< routed experts
  elementwise,  ///< norms, activations, rotary embedding, cache writes, embedding look-up
  recurrent,    ///< scans
  all_reduce,   ///< tensor-parallel sums
  exchange,     ///< tokens to and from experts; context-parallel traffic
  head,         ///< logits and sampling
};

/// What an operation's size follows.
enum class Driver : std::uint8_t {
  tokens,          ///< all of an attention rank's tokens in the step
  prefill_tokens,  ///< only its prompt tokens
  decode_tokens,   ///< only its decode tokens
  group_tokens,    ///< the tokens of all attention ranks together
  samples,         ///< the rows of an attention rank that need logits
};

/// `count` calls, over all pipeline stages, of scaled(shape, n) for n units of the driver.
/// Equal shapes are merged, so identical layers are priced once.
struct Op {
  Part part;
  Driver driver;
  double count;
  Shape shape;
};

/// `count` layers' attention kernels. The shapes hold heads, sizes and types; the load supplies sequences,
/// queries and cached tokens, already capped by `reach` and divided among context-parallel ranks.
struct AttentionOp {
  Reach reach;
  double count;
  Attention prefill;
  Attention decode;
};

/// Cache bytes on one GPU for each entry that `reach` keeps, summed over a stage's layers of that reach.
struct CacheShare {
  Reach reach;
  Bytes per_entry;
};

/// What one GPU of a pipeline stage stores.
struct Stage {
  int layers = 0;
  Bytes weights;  ///< with the embedding and vision tower on the first stage, and the head on the last
  std::vector<CacheShare> cache;
  Bytes state;  ///< recurrent state for each running sequence
};

struct Lowered {
  std::vector<Op> ops;
  std::vector<AttentionOp> attention;
  std::vector<Stage> stages;
  Bytes hidden_per_token;       ///< what one token hands to the next stage
  Bytes activations_per_token;  ///< live at once on one GPU in the widest layer, for each token of its rank
  Bytes logits_per_sample;      ///< fp32 scores over the whole vocabulary
};

/// Experts that ep does not divide, or a width that is cut inside a quantisation block, run only on an engine
/// set up to pad them, as with redundant experts. Allow that for a deployment that is known to have run.
enum class Padding : std::uint8_t { refuse, allow };

/// Why the model cannot be split this way and what to try, such as "tp 3 does not divide the model's 64
/// attention heads; try 2 or 4"; nothing if it can.
std::optional<std::string> layout_fault(const Model& model, const Layout& layout,
                                        Padding padding = Padding::refuse);

/// How attention-parallel ranks hand tokens to experts.
enum class Exchange : std::uint8_t { gather_scatter, all_to_all };

/// The layout must have no fault. All-to-all applies only where dp or cp is above 1 and each expert is whole.
Lowered lower(const Model& model, const Layout& layout, Exchange exchange = Exchange::gather_scatter);

/// The model that drafts one token: its MTP layer, or else one dense layer of its own width, as in EAGLE.
/// It shares the embedding and the head, so lowering it runs the head but does not store either.
Model draft_model(const Model& model);

struct ImageWork {
  std::int64_t prompt_tokens = 0;  ///< that the image becomes
  std::vector<Op> ops;             ///< the vision tower on one image: shapes to price as they stand
};

/// Throws InputError if the model has no vision tower.
ImageWork lower_image(const Model& model, const Layout& layout, int width, int height);

}  // namespace servefit
