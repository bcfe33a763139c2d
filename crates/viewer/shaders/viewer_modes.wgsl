// The viewer's diagrams of residency. It follows `viewer.wgsl`.

// The side of the largest level in a texture's tail, which is never given up.
const TAIL_SIDE = 64.0;

// For one texture: whether it is shown, its finest resident level, the levels that this pixel lacks, and those that it has to spare.
fn rate(in: Fragment, texture: u32, size: vec2u, table: texture_2d<u32>) -> vec4f {
    let texels = uv(in, texture) * vec2f(size);
    // What a trilinear sampler asks of the levels that are there. Below 0 it would like a finer one.
    let lod = floor(log2(max(max(length(dpdx(texels)), length(dpdy(texels))), 1e-9)));
    let level = (in.status.x >> (4 * texture)) & 15;
    let finest = f32(level + ((in.status.w >> (5 * texture)) & 31));
    let above_tail = max(ceil(log2(f32(max(size.x, size.y)) / TAIL_SIDE)), 0.0);
    let lacks = select(clamp(-lod, 0.0, finest), 15.0, level == 15);
    var rating = vec4f(1.0, finest, lacks, clamp(lod, 0.0, above_tail));
    if is_tiled(texture) {
        let tile = resident_inspect_tiles(table, uv(in, texture));
        rating = select(rating, vec4f(1.0, tile.y, tile.y - floor(tile.x), 0.0), tile.y >= 0.0);
    }
    return rating * f32((in.status.y >> texture) & 1);
}

// The worst of the material's textures in each.
fn rate_all(in: Fragment) -> vec4f {
    var worst = rate(in, 0, textureDimensions(base_color_map), base_color_table);
    worst = max(worst, rate(in, 1, textureDimensions(normal_map), normal_table));
    worst = max(worst, rate(in, 2, textureDimensions(metallic_roughness_map), metallic_roughness_table));
    worst = max(worst, rate(in, 3, textureDimensions(occlusion_map), occlusion_table));
    worst = max(worst, rate(in, 4, textureDimensions(emissive_map), emissive_table));
    return worst;
}

// Only edges are shaded, so that shapes show and colours stay those of the legend.
fn paint(in: Fragment, swatch: f32) -> vec4f {
    let alpha = base_color(in).a;
    if alpha < material.alpha_cutoff {
        discard;
    }
    let cover = select(1.0, alpha, material.blended > 0.5);
    let encoded = camera.palette[u32(swatch)].rgb;
    let color = select(pow((encoded + 0.055) / 1.055, vec3f(2.4)), encoded / 12.92, encoded < vec3f(0.04045));
    let light = 0.6 + 0.4 * smoothstep(0.0, 0.7, abs(dot(unit(in.normal), unit(in.from_eye))));
    return vec4f(color * light * cover, cover);
}

fn count_on_ramp(in: Fragment, rating: vec4f, value: f32) -> vec4f {
    let last = camera.palette[0].w;
    return paint(in, select(last, min(value, last - 1.0), rating.x > 0.0));
}

@fragment
fn show_level(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.y);
}

@fragment
fn show_shortfall(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.z);
}

@fragment
fn show_waste(in: Fragment) -> @location(0) vec4f {
    let rating = rate_all(in);
    return count_on_ramp(in, rating, rating.w);
}

@fragment
fn show_fallbacks(in: Fragment) -> @location(0) vec4f {
    return paint(in, f32(in.status.z));
}

// Of the first texture that is tiled.
fn tile_under(in: Fragment) -> vec4f {
    if is_tiled(0) {
        return resident_inspect_tiles(base_color_table, uv(in, 0));
    }
    if is_tiled(1) {
        return resident_inspect_tiles(normal_table, uv(in, 1));
    }
    if is_tiled(2) {
        return resident_inspect_tiles(metallic_roughness_table, uv(in, 2));
    }
    if is_tiled(3) {
        return resident_inspect_tiles(occlusion_table, uv(in, 3));
    }
    if is_tiled(4) {
        return resident_inspect_tiles(emissive_table, uv(in, 4));
    }
    return vec4f(0.0, -1.0, 0.5, 0.5);
}

// The picture shows through, so that it is plain which part a tile has.
@fragment
fn show_tiles(in: Fragment) -> @location(0) vec4f {
    let tile = tile_under(in);
    let is_edge = tile.y >= 0.0 && any(min(tile.zw, 1.0 - tile.zw) < vec2f(0.008));
    let brightness = 0.45 + 0.55 * sqrt(saturate(dot(base_color(in).rgb, vec3f(0.2, 0.7, 0.1))));
    let color = count_on_ramp(in, vec4f(tile.y + 1.0), tile.y);
    return vec4f(color.rgb * select(brightness, 0.0, is_edge), color.a);
}

@fragment
fn black() -> @location(0) vec4f {
    return vec4f(0.0, 0.0, 0.0, 1.0);
}
