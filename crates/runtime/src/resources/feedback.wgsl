// Counts the pixels that need each level of each texture. The shader that includes this declares the counters:
//
//     @group(2) @binding(0) var<storage, read_write> resident_counts: array<atomic<u32>>;

// For a pass at full resolution: 16 for one visible pixel in 16, and else 0. The pattern has each column and each row
// equally often, so that edges do not skew it.
//
// A shader that writes to storage runs for hidden fragments too. So `is_visible` must compare `position.z` with the
// depth of a prepass.
fn resident_pixels(position: vec4f, is_visible: bool) -> u32 {
    return select(0u, 16u, is_visible && (u32(position.x) + 5u * u32(position.y)) % 16u == 0u);
}

// Says that `pixels` pixels sample a texture at `uv`. Call it where `textureSample` could be called.
//
// `index` is from the texture's `FeedbackSlot`, `size` is `textureDimensions` of whatever is bound for it, and `anisotropy`
// is its sampler's clamp.
fn resident_count(index: u32, size: vec2u, uv: vec2f, anisotropy: f32, pixels: u32) {
    resident_count_grad(index, size, dpdx(uv), dpdy(uv), anisotropy, pixels);
}

// As `resident_count`, with the change of `uv` from one pixel of the picture to the next. A pass at a quarter of the resolution divides
// its own by 4, and counts 16 pixels for each fragment.
fn resident_count_grad(index: u32, size: vec2u, dx: vec2f, dy: vec2f, anisotropy: f32, pixels: u32) {
    // Two bins for each of 16 levels. A level with under a hundredth of the blend does not count as needed.
    let bin = u32(clamp(2.0 * (log2(resident_footprint(size, dx, dy, anisotropy)) + 15.01), 0.0, 31.0));
    if pixels > 0u && index < arrayLength(&resident_counts) / 32u {
        atomicAdd(&resident_counts[32u * index + bin], pixels);
    }
}

// Says that `pixels` pixels sample a tiled texture at `uv`, which is between 0 and 1. `index` is from `Feedback::insert_tiled`, and the
// rest is as for `resident_count`.
fn resident_count_tiles(index: u32, size: vec2u, uv: vec2f, anisotropy: f32, pixels: u32) {
    resident_count_tiles_grad(index, size, uv, dpdx(uv), dpdy(uv), anisotropy, pixels);
}

// With the change of `uv` from one pixel of the picture to the next.
fn resident_count_tiles_grad(index: u32, size: vec2u, uv: vec2f, dx: vec2f, dy: vec2f, anisotropy: f32, pixels: u32) {
    // A hash table has a key and a count for each square of about 128 pixels.
    let octave = floor(clamp(log2(resident_footprint(size, dx, dy, min(anisotropy, 8.0))) + 0.03, -20.0, 0.0));
    let square = min(vec2u(saturate(uv) * exp2(-octave) / 128.0), vec2u(8191u));
    let key = (u32(octave + 21.0) << 26u) | (square.y << 13u) | square.x;
    if pixels == 0u || index >= arrayLength(&resident_counts) / 32u {
        return;
    }
    var place = (key * 0x9E3779B1u) >> 21u;
    for (var tries = 0; tries < 32; tries++) {
        let at = 32u * index + 2u * (place & 2047u);
        let result = atomicCompareExchangeWeak(&resident_counts[at], 0u, key);
        if result.exchanged || result.old_value == key {
            atomicAdd(&resident_counts[at + 1u], pixels);
            return;
        }
        place += u32(result.old_value != 0u);
    }
}

// The share of a texture that a sampler chooses its level by.
fn resident_footprint(size: vec2u, dx: vec2f, dy: vec2f, anisotropy: f32) -> f32 {
    // The size is taken without its octave, which is all that differs while fine levels are missing. A side that has
    // shrunk to one texel no longer says how long it was.
    let longest = max(size.x, size.y);
    let shape = select(vec2f(size), vec2f(0.0), (size == vec2u(1u)) & vec2(longest > 1u)) / f32(1u << firstLeadingBit(longest));
    let lengths = vec2f(length(dx * shape), length(dy * shape));
    let footprint = max(min(lengths.x, lengths.y), max(lengths.x, lengths.y) / max(anisotropy, 1.0));
    return max(footprint, 1e-9);
}
