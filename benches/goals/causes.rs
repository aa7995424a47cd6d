//! How long the search for a failure's cause takes, on output of several kinds and sizes.

use std::time::Instant;

use taskbell_core::text;

use crate::goal;
use crate::samples::Samples;

const SIZE: usize = 256 * 1024;
/// Each is repeated up to the size. All but the first are meant to be costly.
const OUTPUTS: [(&str, &str); 8] = [
    (
        "a build",
        "[12:00:01] Compiling module 17 of 400 in src/shop/cart.c\nwarning: unused variable 'tax'\n",
    ),
    (
        "errors",
        "src/cart.c:9:3: error: cannot find 'tax' in this scope\n  tax += 1;\n  ^\n",
    ),
    ("failed tests", "FAIL: test_tax\n"),
    (
        "tracebacks",
        "  File \"job.py\", line 3, in main\n    load()\nKeyError: 'lr'\n",
    ),
    ("usage", "usage: a b\nerror: no\n"),
    ("short lines", "a\n"),
    ("one endless line", "error: "),
    (
        "binary output",
        "\u{fffd}\u{1}E\u{fffd}\u{fffd}:\u{7f}\u{fffd}\n",
    ),
];

pub fn measure() {
    for (name, piece) in OUTPUTS {
        let [quarter, whole] = [SIZE / 4, SIZE].map(|size| {
            let (output, mut samples) = (piece.repeat(size / piece.len()), Samples::default());
            for _ in 0..21 {
                let started = Instant::now();
                std::hint::black_box(text::cause_in(&output));
                samples.add(started.elapsed());
            }
            samples
        });
        goal::at_most(&format!("256 KiB of {name}, ms"), whole.median(), 20.0);
        goal::ratio("  against 64 KiB", &whole, &quarter, 5.0);
    }
}
