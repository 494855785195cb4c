//! Subgroups with jobs of their own. In a role, what is otherwise for the whole workgroup is for the role's threads.

use super::{Builder, Lanes, OperandKind, Predicate, Result};
use crate::{
    ir::OpExt,
    target::{Feature, matrix::WARPGROUP},
};
use melior::ir::Value;

/// Each has one of NVIDIA's 16 barriers, and the workgroup another.
const MOST_ROLES: usize = 15;

/// Some neighbouring subgroups, for [`Builder::with_roles`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("producer", "consumer", "warp specialization"))]
pub struct Role {
    subgroups: u32,
    registers: Option<u32>,
}

impl Role {
    /// So many subgroups.
    pub fn new(subgroups: u32) -> Self {
        Self { subgroups, registers: None }
    }

    /// The same with a budget for each thread, a multiple of 8 from 24 to 256. Then every role has one, and a multiple of 4
    /// subgroups. It changes no result, and a target that cannot move registers ignores it.
    ///
    /// The kernel takes as many registers as the largest budget and its `min_workgroups` allow, and the roles divide those.
    #[doc(alias = "setmaxnreg")]
    pub fn with_registers(self, registers: u32) -> Self {
        Self { registers: Some(registers), ..self }
    }
}

/// The role whose closure is running.
#[derive(Clone)]
pub(super) struct OpenRole {
    kernel: String,
    team: Team,
    number: u32,
    /// The array of counters that stand in for barriers, where the hardware has only one.
    counters: Option<String>,
}

/// The threads that copy and multiply together.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub first_subgroup: u32,
    pub threads: u32,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Divides the workgroup's subgroups among roles, in order, and has each run what `body` emits for its number. `body` also
    /// gets the subgroup's number in its role. All threads reach it, and all meet again after it.
    ///
    /// In a role, [`barrier`](Self::barrier), copies, pipelines and products of tiles are among that role's threads. Roles hand each
    /// other tiles through [`phase_barriers`](Self::phase_barriers).
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// use gputarget::emitting::Role;
    ///
    /// let block = [2 * target.subgroup_size(), 1, 1];
    /// let (b, [out]) = gpu.define_kernel("hand_over", [t.pointer], LaunchBounds::required_size(block))?;
    /// let (lane, shared, full) = (b.lane_id()?, b.shared_memory(t.i32, 64)?, b.phase_barriers(1, 1)?);
    /// let slot = b.offset(shared, t.i32, lane)?;
    /// b.with_roles(&[Role::new(1), Role::new(1)], |b, role, _subgroup| {
    ///     if role == 0 {
    ///         b.store(lane, slot)?;
    ///         return full.at(0).arrive(b);
    ///     }
    ///     full.at(0).wait(b, 0)?;
    ///     b.store(b.load(t.i32, slot)?, b.offset(out, t.i32, lane)?)
    /// })?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0; 32])];
    /// program.launch("hand_over", &Launch::new([1; 3], block), &mut arguments)?;
    /// assert_eq!(arguments[0].to_vec::<i32>()?, Vec::from_iter(0..32));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn with_roles(
        &self,
        roles: &[Role],
        mut body: impl FnMut(&Self, usize, Value<'c, 'a>) -> Result<()>,
    ) -> Result<()> {
        self.located(|b| {
            let (kernel, size) = (b.kernel_name("roles")?, b.target().subgroup_size());
            b.check_roles(roles)?;
            let budgeting = b.start_budgets(roles)?;
            let counters = (!b.backend().has_named_barriers())
                .then(|| b.new_counters(roles.len() as u32))
                .transpose()?;
            let (subgroup, mut first_subgroup) = (b.uniform_subgroup()?, 0);
            for (number, role) in roles.iter().enumerate() {
                let (own, team) = (
                    b.sub(subgroup, b.i32(first_subgroup)),
                    Team { first_subgroup, threads: role.subgroups * size },
                );
                first_subgroup += role.subgroups;
                let budget = budgeting.zip(role.registers).zip(b.engines());
                self.if_then(b.compare(Predicate::Less, own, b.i32(role.subgroups)), |inner| {
                    budget
                        .into_iter()
                        .for_each(|((start, own), engines)| engines.change_registers(b, start, own));
                    let open = OpenRole {
                        kernel: kernel.clone(),
                        team,
                        number: number as u32,
                        counters: counters.clone(),
                    };
                    b.emitter.memo.borrow_mut().role = Some(open);
                    let outcome = body(inner, number, own);
                    b.emitter.memo.borrow_mut().role = None;
                    // None takes its registers back while another may still wait for them.
                    for ((start, own), engines) in budget.into_iter() {
                        b.backend().named_barrier(b, 0, None);
                        engines.change_registers(b, own, start);
                    }
                    outcome
                })?;
            }
            if budgeting.is_none() { b.barrier() } else { Ok(()) }
        })
    }

    fn check_roles(&self, roles: &[Role]) -> Result<()> {
        let refuse =
            |kind: OperandKind, expected: &str, found: String| Err(kind.error("roles", expected, found));
        let (threads, size) = (self.team("roles")?.threads, self.target().subgroup_size());
        let count: u64 = roles.iter().map(|role| u64::from(role.subgroups)).sum();
        if self.role().is_some() {
            return refuse(OperandKind::Place, "the whole workgroup", "a role".into());
        } else if roles.len() > MOST_ROLES
            || roles.iter().any(|role| role.subgroups == 0)
            || count * u64::from(size) != u64::from(threads)
        {
            let expected = format!(
                "1 to {MOST_ROLES} roles, none empty, whose subgroups of {size} lanes make the kernel's {threads} threads"
            );
            return refuse(OperandKind::Count, &expected, format!("{} with {count} subgroups", roles.len()));
        }
        let is_valid = |role: &&Role| {
            role.subgroups.is_multiple_of(WARPGROUP)
                && role.registers.is_some_and(|it| it % 8 == 0 && (24..=256).contains(&it))
        };
        match roles
            .iter()
            .find(|role| !is_valid(role))
            .filter(|_| roles.iter().any(|role| role.registers.is_some()))
        {
            Some(role) => refuse(
                OperandKind::Range,
                "for each a multiple of 4 subgroups, and a budget that is a multiple of 8 from 24 to 256; or no budget at all",
                format!("{role:?}"),
            ),
            None => Ok(()),
        }
    }

    /// The registers that each thread starts with, if the roles will change them.
    fn start_budgets(&self, roles: &[Role]) -> Result<Option<u32>> {
        let (target, total) = (
            self.target(),
            roles.iter().map(|role| Some(role.subgroups * role.registers?)).sum::<Option<u32>>(),
        );
        let (Some(total), Some(engines), Some(sm), Some(kernel)) =
            (total, self.engines(), target.nvidia(), self.function())
        else {
            return Ok(None);
        };
        if !target.has(Feature::RegisterBudgets) {
            return Ok(None);
        }
        let (threads, resident) =
            (self.team("roles")?.threads, self.bounds().min_workgroups.unwrap_or(1).max(1));
        let (mean, most) = (
            (total * target.subgroup_size()).div_ceil(threads).next_multiple_of(8),
            sm.registers_per_sm / resident / threads / 8 * 8,
        );
        target.check_range("the mean of the roles' budgets of registers", mean.into(), 24, most.into())?;
        // ptxas refuses an instruction that needs more than a thread starts with.
        let start =
            roles.iter().filter_map(|role| role.registers).max().unwrap_or(mean).min(most).min(248).max(mean);
        engines.start_with_registers(kernel, start).map(|()| Some(start))
    }

    pub(super) fn kernel_name(&self, operation: &str) -> Result<String> {
        let name = self
            .function()
            .filter(|&function| super::is_kernel(function))
            .and_then(|kernel| kernel.text("sym_name"));
        name.map(Into::into)
            .ok_or_else(|| OperandKind::Place.error(operation, "a kernel", "another function"))
    }

    pub(super) fn role(&self) -> Option<OpenRole> {
        let role = self.emitter.memo.borrow().role.clone()?;
        (self.function()?.text("sym_name")? == role.kernel).then_some(role)
    }

    /// The role, or else the workgroup.
    pub(super) fn team(&self, operation: &str) -> Result<Team> {
        let whole = self
            .bounds()
            .required_size
            .map(|size| Team { first_subgroup: 0, threads: size.iter().product() });
        self.role().map(|role| role.team).or(whole).ok_or_else(|| {
            OperandKind::Place.error(
                operation,
                "a kernel with `LaunchBounds::required_size`",
                "a function without",
            )
        })
    }

    fn in_team(&self, number: Value<'c, 'a>, each: u32) -> Value<'c, 'a> {
        self.role().map_or(number, |role| self.sub(number, self.i32(role.team.first_subgroup * each)))
    }

    pub(super) fn thread_in_team(&self) -> Result<Value<'c, 'a>> {
        Ok(self.in_team(self.linear_thread_id()?, self.target().subgroup_size()))
    }

    pub(super) fn subgroup_in_team(&self) -> Result<Value<'c, 'a>> {
        Ok(self.in_team(self.subgroup_id()?, 1))
    }

    /// ptxas keeps a number in a uniform register only if it has come through a shuffle.
    fn uniform_subgroup(&self) -> Result<Value<'c, 'a>> {
        match self.engines() {
            Some(_) => self.with_lanes(Lanes::Full).read_lane(self.subgroup_id()?, self.i32(0)),
            None => self.subgroup_id(),
        }
    }

    pub(super) fn uniform_subgroup_in_team(&self) -> Result<Value<'c, 'a>> {
        Ok(self.in_team(self.uniform_subgroup()?, 1))
    }

    /// Whether this is the subgroup that drives the engines for its team.
    pub(super) fn is_leader(&self) -> Result<Value<'c, 'a>> {
        Ok(self.compare(Predicate::Equal, self.uniform_subgroup_in_team()?, self.i32(0)))
    }

    pub(super) fn barrier_of_role(&self, role: OpenRole) -> Result<()> {
        match role.counters {
            None => {
                self.backend().named_barrier(self, role.number + 1, Some(role.team.threads));
                Ok(())
            }
            Some(name) => {
                self.meet_at_counter(&name, role.number, role.team.threads / self.target().subgroup_size())
            }
        }
    }
}
