//! Makes a large picture in bands of rows, so that idle workers can take some, and a slice can end between two.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use crate::slices;

/// What a band should come to.
const BAND_BYTES: usize = 64 << 10;
/// Anything smaller is done before a helper has woken. Helpers also stop when they hold this much.
const SHARED_FROM: usize = 1 << 20;

/// The other workers of the job that is running.
pub trait Colleagues {
    fn one_is_idle(&self) -> bool;
    fn give(&self, job: Box<dyn FnOnce() + Send>);
}

thread_local! {
    static COLLEAGUES: RefCell<Option<Box<dyn Colleagues>>> = const { RefCell::new(None) };
}

/// The jobs that `run` polls share their bands with `colleagues`.
#[cfg(not(target_family = "wasm"))]
pub fn among(colleagues: impl Colleagues + 'static, run: impl FnOnce()) {
    struct Restore(Option<Box<dyn Colleagues>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            COLLEAGUES.set(self.0.take());
        }
    }
    let _restore = Restore(COLLEAGUES.replace(Some(Box::new(colleagues))));
    run();
}

/// The most that helpers hold of a result of `bytes`.
pub fn scratch_bytes(bytes: u64) -> u64 {
    if bytes < SHARED_FROM as u64 { 0 } else { SHARED_FROM as u64 }
}

/// The shape of a result.
#[derive(Clone, Copy)]
pub struct Sheet {
    pub row_bytes: usize,
    /// Of each layer.
    pub rows: usize,
    pub layers: usize,
    /// A band starts at a multiple of this.
    pub rows_together: usize,
}

/// Some rows of one layer.
pub struct Band {
    pub layer: usize,
    pub rows: Range<usize>,
}

impl Sheet {
    /// With bands of about `bytes`.
    fn cut(self, bytes: usize) -> Self {
        Self { rows_together: (bytes / self.row_bytes).max(1).next_multiple_of(self.rows_together), ..self }
    }

    fn bands_in_a_layer(&self) -> usize {
        self.rows.div_ceil(self.rows_together)
    }

    /// With its place in the result.
    fn band(&self, index: usize) -> (Band, Range<usize>) {
        let layer = index / self.bands_in_a_layer();
        let first = index % self.bands_in_a_layer() * self.rows_together;
        let rows = first..self.rows.min(first + self.rows_together);
        let at = |row: usize| (layer * self.rows + row) * self.row_bytes;
        (Band { layer, rows: rows.clone() }, at(rows.start)..at(rows.end))
    }
}

type Paint = dyn Fn(&[u8], Band, &mut [u8]) + Send + Sync;

/// What the job and its helpers share.
struct Table {
    sheet: Sheet,
    paint: Box<Paint>,
    claims: Mutex<Claims>,
}

struct Claims {
    /// Until the job takes it back.
    source: Option<Arc<Vec<u8>>>,
    left: Range<usize>,
    /// In bands that helpers have taken, and that are not yet in the result.
    lent_bytes: usize,
}

impl Table {
    /// Sends each band with its index, or `None` for one that has panicked.
    fn help(&self, done: &Sender<(usize, Option<Vec<u8>>)>) {
        while let Some((index, source)) = self.lend() {
            let (band, place) = self.sheet.band(index);
            let mut bytes = vec![0; place.len()];
            let painted = catch_unwind(AssertUnwindSafe(|| (self.paint)(&source, band, &mut bytes)));
            drop(source);
            _ = done.send((index, painted.ok().map(|()| bytes)));
        }
    }

    fn lend(&self) -> Option<(usize, Arc<Vec<u8>>)> {
        let mut claims = self.claims.lock();
        let bytes = self.sheet.band(claims.left.clone().next()?).1.len();
        (claims.lent_bytes + bytes <= SHARED_FROM).then(|| claims.lent_bytes += bytes)?;
        claims.left.next().zip(claims.source.clone())
    }
}

/// Has `paint` make each band of the result from `source`, which is left as it was.
pub async fn make(
    sheet: Sheet,
    source: &mut Vec<u8>,
    paint: impl Fn(&[u8], Band, &mut [u8]) + Send + Sync + 'static,
) -> Vec<u8> {
    share(sheet.cut(BAND_BYTES), source, Box::new(paint), false).await
}

/// For work that takes so long for each byte that it needs smaller bands, and lets other jobs run between them. `paint` has its
/// source with it.
pub async fn make_slowly(
    sheet: Sheet,
    band_bytes: usize,
    paint: impl Fn(&[u8], Band, &mut [u8]) + Send + Sync + 'static,
) -> Vec<u8> {
    share(sheet.cut(band_bytes), &mut Vec::new(), Box::new(paint), true).await
}

async fn share(sheet: Sheet, source: &mut Vec<u8>, paint: Box<Paint>, gives_way: bool) -> Vec<u8> {
    let mut result = vec![0; sheet.row_bytes * sheet.rows * sheet.layers];
    let shared = Arc::new(std::mem::take(source));
    let claims =
        Claims { source: Some(shared.clone()), left: 0..sheet.bands_in_a_layer() * sheet.layers, lent_bytes: 0 };
    let table = Arc::new(Table { sheet, paint, claims: Mutex::new(claims) });
    let (sender, done) = crossbeam_channel::unbounded();
    loop {
        if gives_way || slices::is_over() {
            slices::give_way().await;
        }
        let (index, painted) = match done.try_recv() {
            Ok(sent) => sent,
            Err(_) => {
                let mut claims = table.claims.lock();
                if let Some(index) = claims.left.next() {
                    let has_more = !claims.left.is_empty();
                    drop(claims);
                    COLLEAGUES.with_borrow(|colleagues| {
                        let is_worth_it = has_more && result.len() >= SHARED_FROM;
                        if let Some(colleagues) = colleagues.as_ref().filter(|it| is_worth_it && it.one_is_idle()) {
                            let table = table.clone();
                            let sender = sender.clone();
                            colleagues.give(Box::new(move || table.help(&sender)));
                        }
                    });
                    let (band, place) = sheet.band(index);
                    (table.paint)(&shared, band, &mut result[place]);
                    continue;
                } else if claims.lent_bytes == 0 {
                    claims.source = None;
                    break;
                }
                drop(claims);
                // A band is lent only to a helper that is running, so this is short.
                done.recv().expect("a sender is at hand")
            }
        };
        let (band, place) = sheet.band(index);
        match painted {
            Some(bytes) => result[place.clone()].copy_from_slice(&bytes),
            // Here the panic fails the job that it belongs to.
            None => (table.paint)(&shared, band, &mut result[place.clone()]),
        }
        table.claims.lock().lent_bytes -= place.len();
    }
    *source = Arc::unwrap_or_clone(shared);
    result
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Helps at once, as far as it is let.
    struct Eager(Arc<AtomicUsize>);

    impl Colleagues for Eager {
        fn one_is_idle(&self) -> bool {
            true
        }

        fn give(&self, job: Box<dyn FnOnce() + Send>) {
            self.0.fetch_add(1, Ordering::Relaxed);
            job();
        }
    }

    #[test]
    fn every_row_is_made_in_its_place_whoever_makes_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let [row_bytes, rows, layers, rows_together] = [9000, 400, 4, 13].map(|end| rng.usize(1..end));
            let sheet = Sheet { row_bytes, rows, layers, rows_together };
            let calls = Arc::default();
            let mut source: Vec<u8> = (0..rows * layers).map(|_| rng.u8(..)).collect();
            let expected = source.iter().map(|&it| vec![it; row_bytes]).collect::<Vec<_>>();
            let address = source.as_ptr();
            let paint = move |source: &[u8], band: Band, target: &mut [u8]| {
                assert!(band.rows.start.is_multiple_of(rows_together));
                for (y, row) in band.rows.zip(target.chunks_mut(row_bytes)) {
                    row.fill(source[band.layer * rows + y]);
                }
            };
            among(Eager(Arc::clone(&calls)), || {
                assert!(crate::slices::at_once(make(sheet, &mut source, paint)).unwrap() == expected.concat());
            });
            assert_eq!(source.as_ptr(), address);
            let calls = calls.load(Ordering::Relaxed);
            let bytes = row_bytes * rows * layers;
            assert_eq!(calls > 0, bytes >= SHARED_FROM);
            assert!(bytes < 3 * SHARED_FROM || calls > 1, "one helper has held it all");
        }
    }

    #[test]
    #[should_panic = "band 20"]
    fn a_panic_of_a_helper_is_that_of_the_job() {
        let sheet = Sheet { row_bytes: BAND_BYTES, rows: 64, layers: 1, rows_together: 1 };
        let paint = |_: &[u8], band: Band, _: &mut [u8]| assert!(band.rows.start != 20, "band 20");
        among(Eager(Arc::default()), || drop(crate::slices::at_once(make(sheet, &mut Vec::new(), paint))));
    }
}
