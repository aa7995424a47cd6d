//! Times on a reader's clock.

use taskbell_core::Timestamp;
use taskbell_core::schedule::Zone;

fn marks(zone: &str, start: &str, end: &str) -> String {
    let zone: Zone = zone.parse().unwrap();
    let (times, _) = zone.round_times(zone.read(start).unwrap(), zone.read(end).unwrap(), 5);
    Vec::from_iter(times.iter().map(|at| zone.write(*at, "%d %H:%M"))).join(", ")
}

#[test]
fn round_times_follow_the_wall_clock_through_odd_offsets_and_summer_time() {
    assert_eq!(
        marks("Asia/Kathmandu", "2026-05-01T01:50", "2026-05-01 05:10"),
        "01 02:00, 01 03:00, 01 04:00, 01 05:00"
    );
    assert_eq!(
        marks("Europe/Warsaw", "2026-03-29 00:30", "2026-03-29 04:30"),
        "29 01:00, 29 03:00, 29 04:00"
    );
    assert_eq!(
        marks("Europe/Warsaw", "2026-03-27 12:00", "2026-03-31"),
        "28 00:00, 29 00:00, 30 00:00, 31 00:00"
    );
}

#[test]
fn a_time_has_as_much_of_its_date_as_differs_on_the_zones_clock() {
    let zone: Zone = "Asia/Tokyo".parse().unwrap();
    let noon = zone.read("2026-12-31 12:00").unwrap();
    for (moment, written) in [
        ("2026-12-30T15:00Z", "00:00"),
        ("2026-12-30T14:59Z", "Wed 30 Dec 23:59"),
        ("2026-12-31T15:00Z", "1 Jan 2027 00:00"),
    ] {
        assert_eq!(zone.write_beside(zone.read(moment).unwrap(), noon), written);
    }
}

#[test]
fn a_time_is_on_the_zones_clock_unless_it_has_an_offset() {
    let zone: Zone = "Europe/Warsaw".parse().unwrap();
    let read = |text| zone.read(text).ok();
    assert_eq!(read("1970-01-01 01:00"), Some(Timestamp::default()));
    assert_eq!(read("1970-01-01T00:00Z"), Some(Timestamp::default()));
    for text in [
        "",
        "soon",
        "2026-02-30 10:00",
        "2026-02-03 25:00",
        "99999-01-01",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}
