//! What a pack holds, and where.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use pollster::block_on;
use resident::{Bytes, MipLevel, Pack, PackChunk, PackEntry, Trace};
use serde_json::{Value, json};

use super::Dump;

const STREAMS: [&str; 6] = ["coarse", "full", "coarse bc", "full bc", "coarse astc", "full astc"];

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn row(name: &str, text: impl std::fmt::Display) -> String {
    format!("{name:<15}{text}")
}

fn stored<'a>(chunks: impl IntoIterator<Item = &'a PackChunk>) -> Bytes {
    chunks.into_iter().map(|chunk| Bytes::new(chunk.stored_len.into())).sum()
}

/// What they take if equal ones are stored once.
fn distinct<'a>(chunks: impl Iterator<Item = &'a PackChunk>) -> Bytes {
    stored(chunks.map(|chunk| (chunk.hash, chunk)).collect::<HashMap<_, _>>().into_values())
}

fn first_offset(entry: &PackEntry) -> Option<u64> {
    entry.chunks.iter().filter(|chunk| chunk.stored_len > 0).map(|chunk| chunk.offset).min()
}

fn outline(entry: &PackEntry) -> Value {
    let dependencies = entry.dependencies.iter().map(|(key, kind)| json!({"key": key, "kind": kind}));
    json!({
        "key": entry.key, "id": entry.id, "type": entry.asset_type, "deleted": entry.is_deleted, "settings": entry.settings,
        "source_hash": format!("blake3:{}", hex(&entry.source_hash)), "dependencies": dependencies.collect::<Vec<_>>(),
        "bytes": entry.size(), "stored_bytes": stored(&entry.chunks), "offset": first_offset(entry),
    })
}

pub fn entry(entry: &PackEntry) -> Dump {
    let kind = if entry.is_deleted { "deleted" } else { &entry.asset_type };
    let mut lines = vec![format!("{}: {kind}, {} stored", entry.key, stored(&entry.chunks))];
    lines.extend(entry.id.map(|id| row("id", id)));
    lines.extend([row("cooked", &entry.settings), row("source hash", hex(&entry.source_hash))]);
    lines.extend(entry.dependencies.iter().map(|(key, kind)| row(&format!("{kind:?}").to_lowercase(), key)));
    lines.push(format!("\n{:>12}{:>10}{:>10}  {:<6}{:<13}part", "offset", "stored", "bytes", "as", "stream"));
    let mut json = outline(entry);
    let mut chunks = Vec::new();
    for chunk @ PackChunk { label, level, offset, stored_len, compression, len, .. } in &entry.chunks {
        let stream = STREAMS[usize::from(chunk.stream)];
        let offset = Some(offset).filter(|_| *stored_len > 0);
        let part = format!("{label} {}", level.map(|level| format!("level {level}")).unwrap_or_default());
        let place = offset.map_or(if chunk.is_borrowed() { "below" } else { "left out" }.into(), u64::to_string);
        lines.push(format!("{place:>12}{stored_len:>10}{len:>10}  {compression:<6}{stream:<13}{}", part.trim()));
        chunks.push(json!({
            "label": label, "level": level.map(MipLevel::get), "stream": stream, "offset": offset, "stored_bytes": stored_len,
            "bytes": len, "compression": compression, "hash": hex(&chunk.hash),
        }));
    }
    json["chunks"] = chunks.into();
    (lines, json)
}

pub fn whole(pack: &Pack, trace: Option<&Trace>, old: Option<&Pack>) -> Result<Dump> {
    let info = pack.info();
    let mut entries = block_on(pack.entries())?;
    let payload: Bytes = info.streams.iter().map(|stream| Bytes::new(stream.end - stream.start)).sum();
    let shared = stored(entries.iter().flat_map(|entry| &entry.chunks)) - payload;
    let index = info.size - payload;
    let duplicated = payload - distinct(entries.iter().flat_map(|entry| &entry.chunks));
    let mut json = json!({
        "version": info.version, "identity": hex(&info.identity), "patches": info.patches.map(|it| hex(&it)),
        "target": info.target.to_string(), "coarse_only": info.is_coarse_only, "assets": info.assets,
        "pack_bytes": info.size, "index_bytes": index, "shared_bytes": shared, "duplicated_bytes": duplicated,
    });
    let tiers = if info.is_coarse_only { ", coarse tier only" } else { "" };
    let mut lines = vec![format!(
        "{}: version {}, for {}{tiers}, {} assets, {}",
        pack.key(),
        info.version,
        info.target,
        info.assets,
        info.size
    )];
    lines.push(row("identity", hex(&info.identity)));
    lines.extend(info.patches.map(|base| row("patches", hex(&base))));
    lines.push(row("index", index));

    let streams = STREAMS.iter().zip(&info.streams).zip(&info.ordered).filter(|((_, range), _)| !range.is_empty());
    json["streams"] = (streams.map(|((name, range), ordered)| {
        let bytes = Bytes::new(range.end - range.start);
        lines.push(row(name, format!("{bytes} from byte {}, {ordered} of it in a recorded order", range.start)));
        json!({"name": name, "offset": range.start, "bytes": bytes, "ordered_bytes": ordered})
    }))
    .collect();
    let mut types = BTreeMap::<_, Vec<&PackEntry>>::new();
    for &it in entries.iter().filter(|entry| !entry.is_deleted) {
        types.entry(&it.asset_type).or_default().push(it);
    }
    json["types"] = (types.into_iter().map(|(name, all)| {
        let bytes = distinct(all.iter().flat_map(|entry| &entry.chunks));
        let assets = all.len();
        lines.push(row(name, format!("{bytes} in {assets} assets")));
        json!({"type": name, "assets": assets, "stored_bytes": bytes})
    }))
    .collect();
    lines.push(row("equal content", format!("{shared} saved, {duplicated} duplicated")));

    if let Some(run) = trace.map(|trace| block_on(pack.rehearse(trace))).transpose()? {
        let read = run.read_bytes;
        let unused = run.unused_bytes;
        let backward = run.backward.len();
        let faults = format!("{backward} assets read backward, {} missed", run.missed.len());
        lines.push(row("the trace", format!("{read} in {} reads, {unused} of it unused; {faults}", run.reads)));
        json["trace"] = json!({
            "reads": run.reads, "read_bytes": read, "unused_bytes": unused, "backward_reads": backward, "missed": run.missed,
        });
    }
    if let Some(old) = old.map(|old| block_on(old.entries())).transpose()? {
        let chunks = old.iter().flat_map(|entry| &entry.chunks);
        let below: HashSet<_> = chunks.filter(|chunk| chunk.is_worth_borrowing()).map(|chunk| chunk.hash).collect();
        let mut old: HashMap<_, _> = old.into_iter().map(|entry| (&entry.key, entry)).collect();
        let differs = |entry: &&PackEntry| old.remove(&entry.key).is_none_or(|old| !old.is_same_as(entry));
        let mut changed: Vec<_> = entries.iter().copied().filter(differs).collect();
        let bytes =
            distinct(changed.iter().flat_map(|entry| &entry.chunks).filter(|chunk| !below.contains(&chunk.hash)));
        let deleted = old.values().filter(|it| !it.is_deleted && pack.info().patches.is_none()).count();
        let deleted = deleted + changed.extract_if(.., |entry| entry.is_deleted).count();
        lines.push(row(
            "a patch",
            format!("{bytes} and its index, for {} changed and {deleted} deleted", changed.len()),
        ));
        json["patch"] = json!({"changed": changed.len(), "deleted": deleted, "stored_bytes": bytes});
    }

    entries.sort_by_key(|entry| first_offset(entry));
    lines.push(format!("\n{:>12}{:>11}  key", "first byte", "stored"));
    lines.extend(entries.iter().map(|entry| {
        let offset = first_offset(entry).unwrap_or_default();
        let how = if entry.is_deleted { "deleted" } else { &entry.settings };
        format!("{offset:>12}{:>11}  {}  ({how})", stored(&entry.chunks), entry.key)
    }));
    json["entries"] = entries.into_iter().map(outline).collect();
    Ok((lines, json))
}
