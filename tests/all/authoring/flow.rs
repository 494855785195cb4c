use super::*;

#[test]
fn branches_and_loops_carry_values_as_in_rust() {
    let pairs = all_pairs(&[0, 1, 6, 27, 40]);
    let got = on_pairs(&pairs, |b, places| {
        let (a, t) = (b.arith().unsigned(), b.types());
        let [x, y] = places.map(|place| b.load(t.i32, place).unwrap());
        let [low, high] = b.if_else(a.lt(x, y)?, |_| Ok([x, y]), |_| Ok([y, x]))?;
        let [sum, rounds] = b.for_range(a.sub(low, 3)?, high, 2, [a.i32(0); 2], |b, i, [sum, rounds]| {
            let [inner] = b.for_range(0, i, 1, [sum], |_, j, [sum]| Ok([a.add(sum, j)?]))?;
            Ok([inner, a.add(rounds, 1)?])
        })?;
        let [_, steps] = b.while_loop(
            [x, a.i32(0)],
            |_, [n, _]| a.gt(n, 1),
            |b, [n, steps]| {
                let is_even = a.eq(a.rem(n, 2)?, 0)?;
                let [next] = b.if_else(is_even, |_| Ok([a.div(n, 2)?]), |_| Ok([a.add(a.mul(n, 3)?, 1)?]))?;
                Ok([next, a.add(steps, 1)?])
            },
        )?;
        // A list whose length is known only when this runs.
        let rotated = b.for_range(0, a.convert(x, t.index)?, 1, vec![x, y, sum], |_, _, mut values| {
            values.rotate_left(1);
            Ok(values)
        })?;
        Ok([vec![low, high, sum, rounds, steps], rotated].concat())
    });
    assert_rows(&pairs, got, |x, y| {
        let counters = (x.min(y) as i64 - 3..x.max(y) as i64).step_by(2);
        let sum = counters.clone().flat_map(|i| 0..i).sum::<i64>() as u64;
        let collatz = std::iter::successors(Some(x), |n| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }));
        let mut rotated = vec![x, y, sum];
        rotated.rotate_left(x as usize % 3);
        let steps = collatz.take_while(|&n| n > 1).count() as u64;
        [vec![x.min(y), x.max(y), sum, counters.count() as u64, steps], rotated].concat()
    });
}

#[test]
fn an_outer_builder_emits_into_the_body_that_is_open() {
    let pairs = all_pairs(&[0, 3]);
    let got = on_pairs(&pairs, |b, [first, second]| {
        let (a, t) = (b.arith().unsigned(), b.types());
        let (counter, copy) = (b.stack_memory(t.i32, 1)?, b.with_lanes(Lanes::Active));
        let add = |amount: u32| copy.store(a.add(b.load(t.i32, counter)?, amount)?, counter);
        b.store(a.i32(0), counter)?;
        b.if_then(a.gt(b.load(t.i32, first)?, 0)?, |_| {
            b.for_each(0, b.load(t.i32, second)?, 1, |_, _| add(1))?;
            add(10)
        })?;
        add(100)?;
        Ok(vec![b.load(t.i32, counter)?])
    });
    assert_rows(&pairs, got, |x, y| vec![if x > 0 { 110 + y } else { 100 }]);
}

#[test]
fn a_body_that_fails_gives_its_error_and_leaves_valid_ir() {
    let context = new_context();
    let module = kernel(&context, &target("h100"), LaunchBounds::none(), |b, [out]| {
        let (a, mine) = (b.arith(), || EmitError::custom("mine"));
        let (yes, one) = (a.bool(true), a.i32(1));
        let failures = [
            b.if_then(yes, |_| Err(mine())),
            b.if_else(yes, |_| Ok([one]), |_| Err(mine())).map(drop),
            b.for_range(0, 4, 1, [one], |_, _, _| Err(mine())).map(drop),
            b.while_loop([one], |_, _| Err(mine()), |_, values| Ok(values)).map(drop),
            b.while_loop([one], |_, _| Ok(a.bool(false)), |_, _| Err(mine())).map(drop),
            b.emitter().define_function("f", [], |_, []| Err::<[Value; 1], _>(mine())).map(drop),
        ];
        assert!(failures.iter().all(|failure| *failure == Err(mine())));
        b.store(a.i32(7), out)
    });
    let mut arguments = [Argument::buffer(&[0_i32])];
    final_code(&module.unwrap(), "h100").launch("k", &Launch::new([1; 3], [1; 3]), &mut arguments).unwrap();
    assert_eq!(arguments[0].to_vec::<i32>().unwrap(), [7]);
}
