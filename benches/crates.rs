//! Times the cache key, the normaliser and the model.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use sqlguard_detect::{Device, Model, Question, Runtime, SHIPPED_MODEL, identify};
use sqlguard_shape::{Dialect, Keyer, normalise};

fn texts() -> Vec<(&'static str, String)> {
    let list =
        |count, item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
    let columns = list(12, |n| format!("\"shop_item\".\"column_{n}\""));
    vec![
        ("point", "SELECT abalance FROM pgbench_accounts WHERE aid = 66433".into()),
        (
            "orm",
            format!(
                "SELECT {columns} FROM \"shop_item\" WHERE \"shop_item\".\"name\" = 'kettle' LIMIT 21"
            ),
        ),
        (
            "in_list",
            format!("SELECT * FROM t WHERE id IN ({})", list(100, |n| (n * 7919).to_string())),
        ),
        (
            "rows",
            format!(
                "INSERT INTO t VALUES {}",
                list(10_000, |n| format!("({n}, 'some short note {n}', {n}.5)"))
            ),
        ),
        ("script", "UPDATE shop_item SET column_a = 'x' WHERE id = 12;\n".repeat(1000)),
        ("long_literal", format!("INSERT INTO t VALUES ('{}')", "lorem ipsum ".repeat(100_000))),
    ]
}

fn scanning(criterion: &mut Criterion) {
    let (keyer, dialect) = (Keyer::new(1), Dialect::default());
    for (name, text) in texts() {
        let text = text.as_bytes();
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::BytesDecimal(text.len() as u64));
        group.bench_function("key", |bench| bench.iter(|| keyer.text(black_box(text), dialect)));
        group.bench_function("normalise", |bench| {
            bench.iter(|| normalise(black_box(text), dialect, &mut |_| {}))
        });
        group.bench_function("identify", |bench| bench.iter(|| identify(black_box(text), dialect)));
    }
}

fn model(criterion: &mut Criterion) {
    let (flavour, device) = match std::env::var("RUNTIME").as_deref() {
        Ok("cuda") => ("cuda", Device::Cuda),
        _ => ("cpu", Device::Cpu),
    };
    let library =
        format!("{}/../build/runtime-{flavour}/libonnxruntime.so", env!("CARGO_MANIFEST_DIR"));
    let mut model =
        Model::open(Runtime::load(Path::new(&library)).unwrap(), SHIPPED_MODEL, device).unwrap();
    let question = Question { features: vec![[1; _]; 40], core: 0..40, is_input: false };
    let mut group = criterion.benchmark_group(format!("40 tokens on {flavour}"));
    for size in [1, 8, 64] {
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(format!("batch of {size}"), |bench| {
            bench.iter(|| model.assess_batch(&vec![&question; size]).unwrap())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = scanning, model
}
criterion_main!(benches);
