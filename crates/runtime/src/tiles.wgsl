// Samples a tiled texture, or any other. `base` is the texture as `Frame::texture` gives it, and `pool` and `table` are its `Tiles`.
// `filtering` must be the sampler in its settings.

// In place of `textureSample`.
fn resident_sample(base: texture_2d<f32>, pool: texture_2d_array<f32>, table: texture_2d<u32>, filtering: sampler, uv: vec2f) -> vec4f {
    return resident_sample_grad(base, pool, table, filtering, uv, dpdx(uv), dpdy(uv));
}

// In place of `textureSampleGrad`.
fn resident_sample_grad(
    base: texture_2d<f32>, pool: texture_2d_array<f32>, table: texture_2d<u32>, filtering: sampler,
    uv: vec2f, dx: vec2f, dy: vec2f,
) -> vec4f {
    let image = textureLoad(table, vec2u(0u), 0);
    return resident_blend(base, pool, table, filtering, image, resident_point(image, uv, dx, dy), uv, dx, dy);
}

// For an image that is too large for an `f32` to tell places within a texel apart. It samples at `origin + offset`, in texels of an image of
// this `size`, and clamps at the edges. Keep `offset` small, such as the way from a corner of the screen.
fn resident_sample_texel(
    base: texture_2d<f32>, pool: texture_2d_array<f32>, table: texture_2d<u32>, filtering: sampler,
    size: vec2u, origin: vec2i, offset: vec2f,
) -> vec4f {
    let dx = dpdx(offset);
    let dy = dpdy(offset);
    let whole = origin + vec2i(floor(offset));
    let texel = clamp(whole, vec2i(0), vec2i(size) - 1);
    let within = saturate(fract(offset) + vec2f(whole - texel));
    let uv = (vec2f(texel) + within) / vec2f(size);
    let point = ResidentPoint(vec2u(texel), within, uv, dx, dy);
    return resident_blend(base, pool, table, filtering, textureLoad(table, vec2u(0u), 0), point, uv, dx / vec2f(size), dy / vec2f(size));
}

// For diagrams. x is the level that a sample would like, and y that of the tile which it gets, or -1 if it gets the base. zw is where
// it is in that tile, from 0 to 1. Levels count from the image's full size.
fn resident_inspect_tiles(table: texture_2d<u32>, uv: vec2f) -> vec4f {
    let image = textureLoad(table, vec2u(0u), 0);
    let point = resident_point(image, uv, dpdx(uv), dpdy(uv));
    let wanted = resident_level(image, point);
    let found = resident_find(table, image, point, u32(wanted));
    return vec4f(wanted, select(-1.0, f32(found.level), found.level < (image.z & 31u)), found.at / 240.0);
}

// WebGL2 cannot `select` among vectors of booleans or integers by a vector.

// The rest is not for calling. `image` is the table's first texel: the image's size, some fields, and the mask of the hash. It is all
// zero for a texture without tiles. A tile has 240 texels a side, and a border of 8.

// In texels of the full size, after wrapping.
struct ResidentPoint {
    texel: vec2u,
    within: vec2f,
    uv: vec2f,
    dx: vec2f,
    dy: vec2f,
}

struct ResidentTile {
    // That of the base if there is no tile.
    level: u32,
    // The slot's column, row and layer.
    slot: u32,
    // In texels from the tile's corner.
    at: vec2f,
}

fn resident_point(image: vec4u, uv: vec2f, dx: vec2f, dy: vec2f) -> ResidentPoint {
    let modes = vec2u(image.z >> 12u, image.z >> 14u) & vec2u(3u);
    let is_mirrored = fract(uv * 0.5) * vec2f(modes == vec2u(2u)) >= vec2f(0.5);
    let repeated = select(fract(uv), 1.0 - fract(uv), is_mirrored);
    let wrapped = select(repeated, saturate(uv), modes == vec2u(0u));
    let size = vec2f(image.xy);
    let texel = min(vec2u(wrapped * size), max(image.xy, vec2u(1u)) - 1u);
    let scale = select(size, -size, is_mirrored);
    return ResidentPoint(texel, wrapped * size - vec2f(texel), wrapped, dx * scale, dy * scale);
}

// As an anisotropic sampler chooses it.
fn resident_level(image: vec4u, point: ResidentPoint) -> f32 {
    let anisotropy = f32(max((image.z >> 17u) & 15u, 1u));
    let major = max(max(dot(point.dx, point.dx), dot(point.dy, point.dy)), 1e-12);
    let area = point.dx.x * point.dy.y - point.dx.y * point.dy.x;
    let level = clamp(0.5 * log2(max(area / major * area, major / (anisotropy * anisotropy))), 0.0, 31.0);
    return select(level, round(level), (image.z & 0x10000u) != 0u);
}

// The finest tile at a point, from a level on.
fn resident_find(table: texture_2d<u32>, image: vec4u, point: ResidentPoint, first: u32) -> ResidentTile {
    let base = image.z & 31u;
    let fit = (image.z >> 10u) & 3u;
    for (var level = max(first, (image.z >> 5u) & 31u); level < base; level++) {
        let mask = vec2u((1u << level) - 1u);
        let scale = exp2(-f32(level));
        // Where halving leaves a remainder, a level may be stretched over the image or squeezed into it.
        let count = image.xy >> vec2u(level);
        let remainder = vec2f(image.xy & mask) * scale;
        let rounds_up = select(remainder > vec2f(0.0), count == vec2u(0u), fit == 1u);
        let lost = select(remainder - vec2f(rounds_up), vec2f(0.0), vec2(fit == 0u));
        let whole = vec2i(point.texel >> vec2u(level));
        let rest = (vec2f(point.texel & mask) + point.within) * scale - point.uv * lost;
        let last = vec2i(count) + vec2i(rounds_up) - 1;
        let tile = vec2u(clamp(whole + vec2i(floor(rest)), vec2i(0), last)) / 240u;
        var place = (tile.x * 0x9E3779B1u + tile.y * 0x85EBCA77u + level * 0xC2B2AE3Du) >> 16u;
        loop {
            place &= image.w;
            let entry = textureLoad(table, vec2u(place & 63u, (place >> 6u) + 1u), 0);
            if entry.z == 0u {
                break;
            }
            if all(entry.xyz == vec3u(tile, level + 1u)) {
                return ResidentTile(level, entry.w, vec2f(whole - vec2i(tile * 240u)) + rest);
            }
            place++;
        }
    }
    return ResidentTile(base, 0u, vec2f(0.0));
}

// The mean of bilinear samples along `line`, in texels. The anisotropic filter of llvmpipe ignores the gradients that it is given, and
// so would draw a seam around each tile.
fn resident_filter(pool: texture_2d_array<f32>, layer: u32, middle: vec2f, line: vec2f) -> vec4f {
    let count = max(ceil(length(line)), 1.0);
    var sum = vec4f(0.0);
    for (var tap = 0.5; tap < count; tap += 1.0) {
        let at = middle - 0.5 + line * (tap / count - 0.5);
        let first = vec2u(at);
        let upper = mix(textureLoad(pool, first, layer, 0), textureLoad(pool, first + vec2u(1u, 0u), layer, 0), fract(at.x));
        let lower = mix(textureLoad(pool, first + vec2u(0u, 1u), layer, 0), textureLoad(pool, first + 1u, layer, 0), fract(at.x));
        sum += mix(upper, lower, fract(at.y));
    }
    return sum / count;
}

fn resident_sample_tile(pool: texture_2d_array<f32>, filtering: sampler, image: vec4u, tile: ResidentTile, point: ResidentPoint) -> vec4f {
    let scale = exp2(-f32(tile.level));
    // A footprint that would reach beyond the border is made smaller.
    let room = min(tile.at, 240.0 - tile.at) + 7.0;
    let shares = room / max(0.5 * scale * max(abs(point.dx), abs(point.dy)), room);
    let step = scale * min(shares.x, shares.y);
    let corner = vec2f(vec2u(tile.slot, tile.slot >> 8u) & vec2u(255u)) * 256.0 + 8.0;
    if (image.z & 0x200000u) != 0u {
        let major = select(point.dx, point.dy, dot(point.dy, point.dy) > dot(point.dx, point.dx));
        return resident_filter(pool, tile.slot >> 16u, corner + tile.at, major * step);
    }
    let size = vec2f(textureDimensions(pool));
    return textureSampleGrad(pool, filtering, (corner + tile.at) / size, tile.slot >> 16u, point.dx * step / size, point.dy * step / size);
}

fn resident_blend(
    base: texture_2d<f32>, pool: texture_2d_array<f32>, table: texture_2d<u32>, filtering: sampler,
    image: vec4u, point: ResidentPoint, uv: vec2f, dx: vec2f, dy: vec2f,
) -> vec4f {
    let wanted = resident_level(image, point);
    var level = u32(wanted);
    var color = vec4f(0.0);
    var weight = 1.0;
    // Once for each of the two levels that are blended.
    while weight > 0.0 {
        let tile = resident_find(table, image, point, level);
        if tile.level >= (image.z & 31u) {
            break;
        }
        let coarser = max(wanted - f32(tile.level), 0.0);
        color += (weight - coarser) * resident_sample_tile(pool, filtering, image, tile, point);
        weight = coarser;
        level = tile.level + 1u;
    }
    if weight > 0.0 {
        color += weight * textureSampleGrad(base, filtering, uv, dx, dy);
    }
    return color;
}
