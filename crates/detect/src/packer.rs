//! Packs many questions into tensors of a few fixed sizes, for a GPU.
//!
//! cuDNN plans each convolution again whenever a session's input changes its size, which takes
//! hundreds of times as long as the run. So each size has a session of its own. Questions share a
//! row, with more padding between them than any model may look across.

use std::time::{Duration, Instant};

use sqlguard_shape::{CHANNEL_SIZES, MAX_WINDOW, WINDOW_MARGIN};

use crate::assessment::{Assessment, Question};
use crate::model::{Device, ModelError, Runtime};
use crate::network::Network;

/// The rows of each session. A row is as long as the longest window.
const ROWS: [usize; 3] = [2, 8, 32];
const MOST_ROWS: usize = ROWS[ROWS.len() - 1];
/// The tokens that one run can take, with the padding between questions.
pub(crate) const CAPACITY: usize = MOST_ROWS * MAX_WINDOW;
/// Starting a run on the CPU takes about as long as scoring this many tokens.
const TOKENS_OF_START: usize = 12;
/// Scores from two sessions may differ by their rounding.
const TOLERANCE: f64 = 1e-3;

pub(crate) struct Packer {
    networks: Vec<Network>,
    /// The CPU is faster for less work than this, in tokens.
    break_even: usize,
}

impl Packer {
    /// Runs each session, so that no statement waits for its planning. `single` is the same model on
    /// the CPU, against which the scores are checked and the speed is measured.
    pub fn open(
        runtime: &'static Runtime,
        bytes: &[u8],
        device: Device,
        single: &mut Network,
    ) -> Result<Self, ModelError> {
        let open = |rows| Network::open(runtime, bytes, device, Some([rows, MAX_WINDOW]));
        let networks = ROWS.into_iter().map(open).collect::<Result<_, _>>()?;
        let mut packer = Self { networks, break_even: 0 };
        let [short, middling, long] =
            [2, 40, MAX_WINDOW].map(|length| Question::trial(length, CHANNEL_SIZES));
        for rows in ROWS {
            let mut questions = vec![&middling, &short, &middling];
            questions.resize(rows + 2, &long);
            for (question, packed) in questions.iter().zip(packer.assess(&questions)?).take(4) {
                if (single.assess(question)?.score.value() - packed.score.value()).abs() > TOLERANCE
                {
                    return Err(ModelError::Packing);
                }
            }
        }
        let packed = best_time(|| packer.assess(&[&long]))?;
        let alone = best_time(|| single.assess(&long))?;
        packer.break_even = (work(&[&long]) as f64 * packed.div_duration_f64(alone)) as usize;
        Ok(packer)
    }

    pub fn is_faster_for(&self, questions: &[&Question]) -> bool {
        work(questions) > self.break_even
    }

    pub fn assess(&mut self, mut questions: &[&Question]) -> Result<Vec<Assessment>, ModelError> {
        let mut answers = Vec::with_capacity(questions.len());
        while !questions.is_empty() {
            let (placed, rows) = place(questions);
            let size = ROWS.partition_point(|&held| held < rows);
            answers.extend(self.networks[size].run([ROWS[size], MAX_WINDOW], &placed)?);
            questions = &questions[placed.len()..];
        }
        Ok(answers)
    }
}

/// What the questions would cost on the CPU, in tokens.
fn work(questions: &[&Question]) -> usize {
    questions.iter().map(|question| question.features.len() + TOKENS_OF_START).sum()
}

fn best_time<T>(mut run: impl FnMut() -> Result<T, ModelError>) -> Result<Duration, ModelError> {
    (0..8).try_fold(Duration::MAX, |best, _| {
        let started = Instant::now();
        run().map(|_| best.min(started.elapsed()))
    })
}

/// Puts each question into the first row that has room, until one finds none. Also returns how many
/// rows are in use.
fn place<'a>(questions: &[&'a Question]) -> (Vec<(usize, &'a Question)>, usize) {
    let mut used = [0; MOST_ROWS];
    let find_room = |&question: &&'a Question| {
        let length = question.features.len();
        let row = used.iter().position(|used| used + length <= MAX_WINDOW)?;
        let start = row * MAX_WINDOW + used[row];
        used[row] += length + WINDOW_MARGIN;
        Some((start, question))
    };
    let placed = questions.iter().map_while(find_room).collect();
    (placed, used.iter().filter(|&&used| used > 0).count())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use sqlguard_shape::{Dialect, normalise};

    use super::*;
    use crate::model::SHIPPED_MODEL;

    /// Both are on the CPU, which runs the same code as a GPU would.
    fn single_and_packer() -> (Network, Packer) {
        let library =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../build/runtime-cpu/libonnxruntime.so");
        let runtime = Runtime::load(Path::new(library)).unwrap();
        let mut single = Network::open(runtime, SHIPPED_MODEL, Device::Cpu, None).unwrap();
        let packer = Packer::open(runtime, SHIPPED_MODEL, Device::Cpu, &mut single).unwrap();
        (single, packer)
    }

    /// Honest and injected statements in turn, of 10 to more than 512 tokens.
    fn questions(count: usize) -> Vec<Question> {
        let (mut questions, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        for tail in ["", " or 1=1 --", " union select null, version()"].iter().cycle().take(count) {
            let longest = if random.bool() { 20 } else { 300 };
            let sum = " + id".repeat(random.usize(..longest));
            let text = format!("select id{sum} from users where id = 1{tail}");
            normalise(text.as_bytes(), Dialect::default(), &mut |window| {
                questions.push(Question::default().about(window).clone());
            })
            .unwrap();
        }
        questions
    }

    #[test]
    fn packed_and_single_answers_agree_at_every_size_and_beyond_the_largest() {
        let (mut single, mut packer) = single_and_packer();
        let questions = questions(150);
        let alone: Vec<_> = questions.iter().map(|one| single.assess(one).unwrap()).collect();
        assert!(alone.iter().any(|answer| answer.score.value() > 0.9));
        assert!(work(&questions.iter().collect::<Vec<_>>()) > CAPACITY);
        for count in [1, 3, 12, 50, questions.len()] {
            let packed = packer.assess(&questions[..count].iter().collect::<Vec<_>>()).unwrap();
            assert_eq!(packed.len(), count);
            for (packed, alone) in packed.iter().zip(&alone) {
                assert!((packed.score.value() - alone.score.value()).abs() < 1e-5);
                if alone.score.value() > 0.9 {
                    assert_eq!((packed.kind, &packed.evidence), (alone.kind, &alone.evidence));
                }
            }
        }
    }

    /// So the test above shows that no session's input ever changes its size.
    #[test]
    fn a_session_refuses_any_size_but_its_own() {
        let mut packer = single_and_packer().1;
        for (network, rows) in packer.networks.iter_mut().zip(ROWS) {
            assert!(network.run([rows, MAX_WINDOW], &[]).is_ok());
            assert!(network.run([rows + 1, MAX_WINDOW], &[]).is_err());
            assert!(network.run([rows, MAX_WINDOW - 1], &[]).is_err());
        }
    }

    #[test]
    fn work_below_the_break_even_is_left_to_the_cpu() {
        let packer = Packer { networks: Vec::new(), break_even: 130 };
        let [short, long] = [40, 200].map(|length| Question::trial(length, CHANNEL_SIZES));
        assert!(!packer.is_faster_for(&[&short, &short]));
        assert!(packer.is_faster_for(&[&short; 3]) && packer.is_faster_for(&[&long]));
    }
}
