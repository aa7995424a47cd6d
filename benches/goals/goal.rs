//! Setting a figure beside its goal.

use crate::samples::Samples;

pub fn at_most(measure: &str, figure: f64, goal: f64) {
    let verdict = if figure <= goal { "met" } else { "MISSED" };
    println!("{measure}: {figure:.2} (goal {goal}: {verdict})");
}

pub fn at_least(measure: &str, figure: f64, goal: f64) {
    let verdict = if figure >= goal { "met" } else { "MISSED" };
    println!("{measure}: {figure:.0} (goal {goal}: {verdict})");
}

/// How many times as long as `base` the `measured` side takes, by their medians.
pub fn ratio(measure: &str, measured: &Samples, base: &Samples, goal: f64) {
    let (measured, base) = (measured.median(), base.median());
    let measure = format!("{measure}: {measured:.3} ms against {base:.3} ms, ratio");
    at_most(&measure, measured / base, goal);
}
