use super::*;
use crate::sim::machine::event::{Actor, Event};

#[derive(Default)]
struct Log(Vec<String>);

impl Observer for Log {
    fn observe(&mut self, actor: &Actor, event: &Event) {
        let what = match *event {
            Event::Access { access, effect, addresses, bytes } => {
                let step = actor.lanes.skip(1).map(|lane| addresses[lane] - addresses[lane - 1]).next();
                let (space, ordering, scope) = (access.space, access.ordering, access.scope);
                format!("{effect:?} {bytes} {space} {ordering:?} {scope:?} by {step:?}")
            }
            Event::Fence(ordering, scope) => format!("fence {ordering:?} {scope:?}"),
            Event::Arrive(_, number) => format!("arrive {number}"),
            Event::Leave(_, number) => format!("leave {number}"),
            Event::Meet => "meet".into(),
            Event::Exit => "exit".into(),
        };
        let line = actor.site.position.as_ref().map_or(0, |position| position.line);
        let Actor { workgroup: [workgroup, ..], subgroup, lanes, .. } = *actor;
        self.0.push(format!("{line}: {workgroup}.{subgroup}.{:b} {what}", lanes.0));
    }
}

const PTX: &str = ".version 7.8\n.target sm_80\n.address_size 64
.entry k(.param .u64 p) {
  .reg .b64 %a; .reg .b32 %t, %x; .reg .pred %first;
  ld.param.u64 %a, [p]; mov.u32 %t, %tid.x; mad.wide.u32 %a, %t, 4, %a; setp.eq.u32 %first, %t, 0;
  st.release.gpu.global.u32 [%a], %t;
  fence.sc.cta;
  @%first atom.acquire.sys.global.add.u32 %x, [%a], 1;
  bar.sync 3;
  ret;
}";

#[test]
fn an_observer_learns_who_did_what_with_which_ordering_and_where() {
    let (simulation, kernels) = Simulation::of_ptx(&"sm_80".parse().unwrap(), PTX, "k.ptx").unwrap();
    let (launch, mut log) = (Launch::new([1; 3], [2, 1, 1]), Log::default());
    let buffers: &mut [&mut [u8]] = &mut [&mut [0; 8]];
    assert!(
        simulation
            .launch_observed(&kernels[0], &launch, 99, &[Parameter::Buffer(0)], buffers, &mut log)
            .is_ok()
    );
    let expected = [
        "6: 0.0.11 Plain(Read) 8 constant Plain Thread by Some(0)",
        "7: 0.0.11 Plain(Write) 4 global Release Device by Some(4)",
        "8: 0.0.11 fence Sequential Workgroup",
        "9: 0.0.1 Changed 4 global Acquire System by None",
        "10: 0.0.11 arrive 3",
        "10: 0.0.11 leave 3",
        "11: 0.0.11 exit",
    ];
    assert_eq!(log.0, expected);
}
