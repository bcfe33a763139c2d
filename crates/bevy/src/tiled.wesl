// Multiplies the base colour of a `StandardMaterial` by a tiled image. The library's `tiles.wgsl` follows.

import bevy_pbr::render::forward_io::{FragmentOutput, VertexOutput};
import bevy_pbr::render::pbr_fragment::pbr_input_from_standard_material;
import bevy_pbr::render::pbr_functions::{alpha_discard, apply_pbr_lighting, main_pass_post_lighting_processing};
import bevy_pbr::render::pbr_types::STANDARD_MATERIAL_FLAGS_UNLIT_BIT;

@group(constants::MATERIAL_BIND_GROUP) @binding(100) var tiled_base: texture_2d<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(101) var tiled_sampler: sampler;
@group(constants::MATERIAL_BIND_GROUP) @binding(102) var tiled_pool: texture_2d_array<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(103) var tiled_table: texture_2d<u32>;

@fragment
fn fragment(in: VertexOutput, @builtin(front_facing) is_front: bool) -> FragmentOutput {
    var input = pbr_input_from_standard_material(in, is_front);
    @if(VERTEX_UVS_A) {
        input.material.base_color *= resident_sample(tiled_base, tiled_pool, tiled_table, tiled_sampler, in.uv);
    }
    input.material.base_color = alpha_discard(input.material.flags, input.material.alpha_cutoff, input.material.base_color);
    var color = input.material.base_color;
    if (input.material.flags & STANDARD_MATERIAL_FLAGS_UNLIT_BIT) == 0u {
        color = apply_pbr_lighting(input);
    }
    var out: FragmentOutput;
    out.color = main_pass_post_lighting_processing(input, color);
    return out;
}
