//! Gives each chunk its place in the pack.

use std::collections::{HashMap, HashSet};

use resident_io::pack::entry::{LONGEST_SPAN, STREAMS};
use resident_io::pack::sequence::{Names, Place, Sequence, family};
use resident_io::pack::{PackEntry, Trace};

/// Small files that belong to no scene are read together up to this much, if they are in one folder.
const FOLDER_SPAN: u64 = 128 << 10;

const TINY_CHUNK: u64 = 1 << 10;
/// A mesh or a file from this size on is read by itself, by the worker that needs it and without a copy.
const LARGE_PART: u64 = 256 << 10;

/// Neighbouring chunks of one company are read together.
#[derive(Clone, Copy, PartialEq)]
enum Company<'a> {
    Recording,
    /// By its entry.
    Scene(usize),
    Folder(&'a str),
    None,
}

pub(super) struct Layout {
    /// The length of each, and of its ordered part.
    pub streams: [[u64; 2]; STREAMS],
    /// What is written, in order.
    pub payload: Vec<Place>,
}

/// First what the trace uses. Then, for each scene, all that its first frame needs; the same of the other files; and
/// last the levels.
fn queue<'a>(entries: &[&'a PackEntry], order: Option<&Trace>) -> Vec<(Place, Company<'a>)> {
    let recorded = order.and_then(|trace| Some(Sequence::of(trace, entries).ok()?.places)).unwrap_or_default();
    let names = Names::new(entries.iter().map(|entry| &entry.key));
    let mut users = vec![0; entries.len()];
    for at in entries.iter().flat_map(|entry| entry.needs()).filter_map(|key| names.find(key)) {
        users[at] += 1;
    }
    let (taken, mut queue): (HashSet<_>, Vec<_>) = recorded.iter().map(|&it| (it, (it, Company::Recording))).unzip();
    let mut reached = HashSet::new();
    let mut levels = Vec::new();
    let mut add = |members: &[usize], company| {
        let mut large = Vec::new();
        for &at in members {
            let chunks = (0..).zip(&entries[at].chunks).map(|(chunk, it)| ((at, chunk), it));
            let chunks: Vec<_> = chunks.filter(|(place, it)| it.stored_len > 0 && !taken.contains(place)).collect();
            for part in chunks.chunk_by(|(_, a), (_, b)| (&a.label, a.level) == (&b.label, b.level)) {
                let (list, company) = match part.iter().map(|(_, it)| u64::from(it.stored_len)).sum::<u64>() {
                    _ if part[0].1.level.is_some() => (&mut levels, Company::None),
                    LARGE_PART.. => (&mut large, Company::None),
                    _ => (&mut queue, company),
                };
                list.extend(part.iter().map(|&(place, _)| (place, company)));
            }
        }
        queue.append(&mut large);
    };
    let is_scene = |&at: &usize| entries[at].asset_type == "model" || entries[at].needs().next().is_some();
    for scene in (0..entries.len()).filter(is_scene) {
        let mut members = family(entries, &names, scene, &mut reached);
        // What several scenes share must not bring the first of them along.
        members.retain(|&at| users[at] < 2);
        add(&members, Company::Scene(scene));
    }
    for at in (0..entries.len()).filter(|at| !reached.contains(at) || users[*at] > 1) {
        add(&[at], Company::Folder(entries[at].key.path().rsplit_once('/').unwrap_or_default().0));
    }
    [queue, levels].concat()
}

/// Sets the offsets, from the start of the payload.
pub(super) fn lay_out(entries: &mut [PackEntry], order: Option<&Trace>) -> Layout {
    let listed: Vec<_> = entries.iter().collect();
    let mut queue = queue(&listed, order);
    let chunk = |(entry, chunk): Place| &listed[entry].chunks[chunk];
    queue.sort_by_key(|&(place, _)| chunk(place).stream);

    let mut layout = Layout { streams: [[0; 2]; STREAMS], payload: Vec::new() };
    let mut end = 0;
    // Each chunk with its offset, and the number of the span that it is read with.
    let mut placed = Vec::new();
    let mut spans = Vec::<std::ops::Range<u64>>::new();
    let mut known = HashMap::new();
    let mut last = None;
    for &(place, company) in &queue {
        let stream = chunk(place).stream;
        let len = u64::from(chunk(place).stored_len);
        let is_same = last == Some((stream, company));
        let is_near = |first: u64| is_same && spans.last().is_some_and(|span| span.start <= first);
        // Equal content is stored again where going back for it would cost more: in a recording, and if a scene's is tiny.
        let is_shared = |&first: &u64| match company {
            Company::Recording => false,
            Company::Scene(_) => len > TINY_CHUNK || is_near(first),
            _ => true,
        };
        if let Some(first) = known.get(&(stream, chunk(place).hash)).copied().filter(is_shared) {
            placed.push((place, first, is_near(first).then(|| spans.len() - 1)));
            continue;
        }
        known.insert((stream, chunk(place).hash), end);
        last = Some((stream, company));
        let longest = match company {
            Company::Recording | Company::Scene(_) => LONGEST_SPAN,
            Company::Folder(_) => FOLDER_SPAN,
            Company::None => 0,
        };
        match spans.last_mut().filter(|span| is_same && end + len - span.start <= longest) {
            Some(span) => span.end += len,
            None => spans.push(end..end + len),
        }
        placed.push((place, end, Some(spans.len() - 1)));
        layout.payload.push(place);
        let [all, ordered] = &mut layout.streams[usize::from(stream)];
        end += len;
        *all += len;
        *ordered += if company == Company::Recording { len } else { 0 };
    }
    for ((entry, chunk), offset, span) in placed {
        let chunk = &mut entries[entry].chunks[chunk];
        chunk.offset = offset;
        let span = span.map_or(chunk.stored(), |at| spans[at].clone());
        chunk.neighbours = [offset - span.start, span.end - chunk.stored().end].map(|len| len as u32);
    }
    layout
}
