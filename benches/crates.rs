//! Times the cache's look-up, the normaliser and the model, with no server.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use sqlguard_detect::{Device, Model, Question, Runtime, SHIPPED_MODEL, Scorer};
use sqlguard_shape::{Dialect, Keyer, normalise};
use sqlguard_state::{Cache, KeyedText, entry_until};

fn texts() -> Vec<(&'static str, String)> {
    let list =
        |count, item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
    let select = |columns: String| {
        format!(
            "SELECT {columns} FROM \"shop_item\" WHERE \"shop_item\".\"name\" = 'kettle' LIMIT 21"
        )
    };
    let among = |items: String| format!("SELECT * FROM t WHERE id IN ({items})");
    let rows = list(5000, |n| format!("({n}, 'some short note {n}', {n}.5)"));
    vec![
        ("Point select", "SELECT abalance FROM pgbench_accounts WHERE aid = 66433".into()),
        ("`WHERE 1=1`", "SELECT abalance FROM pgbench_accounts WHERE 1=1 AND aid = 66433".into()),
        ("12-column ORM select", select(list(12, |n| format!("\"shop_item\".\"column_{n}\"")))),
        (
            "20 kB ORM select",
            select(list(440, |n| format!("shop_item.column_{n} AS shop_item_column_{n}"))),
        ),
        ("100-item IN list", among(list(100, |n| (n * 7919).to_string()))),
        ("100 strings in an IN list", among(list(100, |n| format!("'{n:016x}'")))),
        ("INSERT of 5,000 short rows", format!("INSERT INTO t VALUES {rows}")),
        (
            "Script of 1,000 statements",
            "UPDATE shop_item SET column_a = 'x' WHERE id = 12;\n".repeat(1000),
        ),
    ]
}

/// The nanoseconds that one call takes, in the fastest of many runs of about a millisecond.
fn fastest<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut run = |calls: u32| {
        let started = Instant::now();
        (0..calls).for_each(|_| drop(black_box(work())));
        started.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    let calls = (1e6 / run(10)).ceil() as u32;
    (0..100).map(|_| run(calls)).fold(f64::INFINITY, f64::min)
}

fn scanning() {
    println!("\n| Statement | Bytes | Look-up, ns | Normalising, ns |\n|---|--:|--:|--:|");
    let (keyer, dialect) = (Keyer::new(1), Dialect::default());
    let buckets = bytemuck::zeroed_slice_box(1024);
    let cache = Cache(&buckets);
    for (name, text) in texts() {
        let keyed = || KeyedText::new(&keyer, black_box(text.as_bytes()), dialect, 0).unwrap();
        let read = || normalise(black_box(text.as_bytes()), dialect, &mut |_| {}).unwrap();
        cache.put(keyed().pass_key(&read().data_read, cache), entry_until(i64::MAX));
        let look_up = fastest(|| keyed().passes_until(cache).unwrap());
        println!("| {name} | {} | {look_up:.0} | {:.0} |", text.len(), fastest(read));
    }
}

fn model() {
    println!("\n| Tokens | One run of the text model on the CPU, µs |\n|--:|--:|");
    let library = concat!(env!("CARGO_MANIFEST_DIR"), "/../build/runtime-cpu/libonnxruntime.so");
    let runtime = Runtime::load(Path::new(library)).unwrap();
    let mut model = Model::open(runtime, SHIPPED_MODEL, Device::Cpu).unwrap();
    for length in [10, 40, 512] {
        let question =
            Question { features: vec![[1; _]; length], core: 0..length, is_input: false };
        println!("| {length} | {:.0} |", fastest(|| model.assess(&question).unwrap()) / 1e3);
    }
}

fn main() {
    println!("crates: one thread, with code and data in the CPU's cache");
    scanning();
    model();
}
