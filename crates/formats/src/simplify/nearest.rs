//! Finds the triangles of a mesh that are near a point.

use glam::{Vec3, Vec3A};

/// The most triangles in a leaf.
const LEAF: usize = 4;

/// A tree of boxes. Each node has a run of the triangles, and its children have the halves of that.
pub(super) struct TriangleTree {
    /// Each with its number.
    triangles: Vec<([Vec3A; 3], usize)>,
    /// The children of node `n` are `2n + 1` and `2n + 2`.
    boxes: Vec<[Vec3A; 2]>,
}

impl TriangleTree {
    pub fn new(triangles: impl Iterator<Item = [Vec3A; 3]>) -> Self {
        let mut triangles: Vec<_> = triangles.zip(0..).collect();
        let mut boxes = vec![[Vec3A::ZERO; 2]; 2 * triangles.len().div_ceil(LEAF).next_power_of_two()];
        sort(&mut triangles, &mut boxes, 0);
        Self { triangles, boxes }
    }

    /// The least that `cost` gives for any triangle, or else `most`. It gets the number of one, the weights of its corners at its nearest point, and
    /// the distance to that, which it must not go below.
    pub fn least(&self, point: Vec3A, most: f32, cost: &impl Fn(usize, Vec3, f32) -> f32) -> f32 {
        let mut least = most;
        self.search(&self.triangles, 0, point, cost, &mut least);
        least
    }

    fn search(
        &self,
        run: &[([Vec3A; 3], usize)],
        node: usize,
        point: Vec3A,
        cost: &impl Fn(usize, Vec3, f32) -> f32,
        least: &mut f32,
    ) {
        if run.len() <= LEAF {
            for &(corners @ [a, b, c], number) in run {
                let weights = nearest_point(corners, point);
                let distance = point.distance(a * weights.x + b * weights.y + c * weights.z);
                if distance < *least {
                    *least = least.min(cost(number, weights, distance));
                }
            }
            return;
        }
        let (first, second) = run.split_at(run.len() / 2);
        let distance = |[min, max]: [Vec3A; 2]| point.distance(point.max(min).min(max));
        let mut halves =
            [(first, 2 * node + 1), (second, 2 * node + 2)].map(|(run, node)| (distance(self.boxes[node]), run, node));
        if halves[1].0 < halves[0].0 {
            halves.reverse();
        }
        for (distance, run, node) in halves {
            if distance < *least {
                self.search(run, node, point, cost, least);
            }
        }
    }
}

fn sort(run: &mut [([Vec3A; 3], usize)], boxes: &mut [[Vec3A; 2]], node: usize) {
    let corners = run.iter().flat_map(|(corners, _)| corners);
    let [min, max] = corners.fold([Vec3A::INFINITY, Vec3A::NEG_INFINITY], |[min, max], &it| [min.min(it), max.max(it)]);
    boxes[node] = [min, max];
    if run.len() > LEAF {
        let axis = (max - min).max_position();
        let place = |[a, b, c]: [Vec3A; 3]| (a + b + c)[axis];
        run.select_nth_unstable_by(run.len() / 2, |a, b| place(a.0).total_cmp(&place(b.0)));
        let (first, second) = run.split_at_mut(run.len() / 2);
        sort(first, boxes, 2 * node + 1);
        sort(second, boxes, 2 * node + 2);
    }
}

/// As the weights of the corners.
fn nearest_point(corners @ [a, b, c]: [Vec3A; 3], point: Vec3A) -> Vec3 {
    let normal = (b - a).cross(c - a);
    let areas = [(b, c), (c, a), (a, b)].map(|(from, to)| (to - from).cross(point - from).dot(normal));
    let within = Vec3::from(areas) / normal.length_squared();
    if within.is_finite() && within.min_element() >= 0.0 {
        return within;
    }
    let on_edge = |from: usize| {
        let to = (from + 1) % 3;
        let edge = corners[to] - corners[from];
        let share = ((point - corners[from]).dot(edge) / edge.length_squared().max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
        let mut weights = Vec3::ZERO;
        weights[from] = 1.0 - share;
        weights[to] = share;
        (point.distance_squared(corners[from] + edge * share), weights)
    };
    (0..3).map(on_edge).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Vec3::X, |(_, weights)| weights)
}
