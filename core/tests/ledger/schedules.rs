//! Due times, as Debian's cron would have them.

use taskbell_core::Timestamp;
use taskbell_core::schedule::Schedule;

fn at(text: &str) -> Timestamp {
    Timestamp::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond())
}

#[track_caller]
fn assert_runs(line: &str, zone: &str, times: &[&str]) {
    let schedule = Schedule::new(line, Some(zone)).unwrap();
    for [before, next] in times.array_windows() {
        assert_eq!(
            schedule.next_after(at(before)),
            Some(at(next)),
            "{line} after {before}"
        );
    }
}

#[test]
fn a_fixed_time_runs_once_across_either_change_of_the_clock() {
    let warsaw = "Europe/Warsaw";
    assert_runs(
        "30 2 * * *",
        warsaw,
        &[
            "2027-03-27T02:30+01",
            "2027-03-28T03:00+02",
            "2027-03-29T02:30+02",
        ],
    );
    assert_runs(
        "30 2 * * *",
        warsaw,
        &[
            "2027-10-30T02:30+02",
            "2027-10-31T02:30+02",
            "2027-11-01T02:30+01",
        ],
    );
    assert_runs(
        "0 0-23/2 * * *",
        warsaw,
        &[
            "2027-03-28T00:00+01",
            "2027-03-28T03:00+02",
            "2027-03-28T04:00+02",
        ],
    );
}

#[test]
fn a_star_follows_the_wall_clock() {
    let warsaw = "Europe/Warsaw";
    assert_runs(
        "0 */2 * * *",
        warsaw,
        &["2027-03-28T00:00+01", "2027-03-28T04:00+02"],
    );
    assert_runs(
        "*/30 2 * * *",
        warsaw,
        &[
            "2027-10-31T02:30+02",
            "2027-10-31T02:00+01",
            "2027-10-31T02:30+01",
        ],
    );
}

#[test]
fn either_kind_of_day_will_do_unless_one_starts_with_a_star() {
    assert_runs(
        "0 0 1-31/2 * Mon",
        "UTC",
        &[
            "2027-01-03T00:00Z",
            "2027-01-04T00:00Z",
            "2027-01-05T00:00Z",
        ],
    );
    assert_runs(
        "0 0 */2 * 1",
        "UTC",
        &[
            "2027-01-03T00:00Z",
            "2027-01-11T00:00Z",
            "2027-01-25T00:00Z",
        ],
    );
    assert_runs(
        "@weekly",
        "+05:30",
        &["2027-01-01T00:00Z", "2027-01-03T00:00+05:30"],
    );
    assert_runs(
        "0 0 29 feb *",
        "UTC",
        &["2027-01-01T00:00Z", "2028-02-29T00:00Z"],
    );
}

#[test]
fn what_is_no_schedule_is_refused_with_the_cause() {
    for (line, zone, cause) in [
        ("0 3 * *", "UTC", "it has 4"),
        ("0 3 * * * backup.sh", "UTC", "it has 6"),
        ("60 3 * * *", "UTC", "minute takes 0 to 59"),
        ("0 5-3 * * *", "UTC", "hour"),
        ("*/0 * * * *", "UTC", "minute"),
        ("0 0 L * *", "UTC", "day of the month"),
        ("0 0 30 2 *", "UTC", "never fires"),
        ("@reboot", "UTC", "no times"),
        ("nightly", "UTC", "a period like"),
        ("5ms", "UTC", "a period like"),
        ("0 3 * * *", "Mars/Olympus", "not a time zone"),
        ("0 3 * * *", "../../etc/passwd", "not a time zone"),
    ] {
        let refusal = Schedule::new(line, Some(zone)).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
}

#[test]
#[ignore = "needs cronsim's answers; .ci/jobs.sh runs it"]
fn due_times_agree_with_cronsim() {
    let cases = std::fs::read(std::env::var("CRONSIM_CASES").unwrap()).unwrap();
    let cases: Vec<(String, String, Vec<i64>)> = serde_json::from_slice(&cases).unwrap();
    assert!(cases.len() >= 10_000);
    let differs =
        |(line, zone, times): &&(String, String, Vec<i64>)| match Schedule::new(line, Some(zone)) {
            Ok(schedule) => {
                let next =
                    |seconds: i64| schedule.next_after(Timestamp::from_millis(seconds * 1000));
                times.len() == 1
                    || (times.array_windows())
                        .any(|&[before, due]| next(before).map(Timestamp::as_seconds) != Some(due))
            }
            Err(_) => times.len() > 1,
        };
    let differing: Vec<_> = cases.iter().filter(differs).collect();
    assert!(
        differing.is_empty(),
        "{} differ, like {:?}",
        differing.len(),
        &differing[..differing.len().min(8)]
    );
}
