//! Lists whose length the caller knows when compiling, or only when running.

mod sealed {
    pub trait Sealed {}
    impl<T, const N: usize> Sealed for [T; N] {}
    impl<T> Sealed for Vec<T> {}
    impl<T> Sealed for &Vec<T> {}
    impl<T> Sealed for &[T] {}
}

/// An array, a `Vec` or a slice of parameters or values.
///
/// What comes back for an array is an array of the same length, which a pattern can take apart. For the others it is a `Vec`.
pub trait List<T>: sealed::Sealed {
    /// A list of the same form with other items.
    type Of<U>: List<U>;

    #[doc(hidden)]
    fn items(&self) -> &[T];
    #[doc(hidden)]
    fn like<U>(&self, item: impl FnMut(usize) -> U) -> Self::Of<U>;
}

impl<T, const N: usize> List<T> for [T; N] {
    type Of<U> = [U; N];

    fn items(&self) -> &[T] {
        self
    }

    fn like<U>(&self, item: impl FnMut(usize) -> U) -> [U; N] {
        std::array::from_fn(item)
    }
}

macro_rules! of_any_length {
    ($($list:ty),*) => {$(
        impl<T> List<T> for $list {
            type Of<U> = Vec<U>;

            fn items(&self) -> &[T] {
                self
            }

            fn like<U>(&self, item: impl FnMut(usize) -> U) -> Vec<U> {
                (0..self.len()).map(item).collect()
            }
        }
    )*};
}

of_any_length!(Vec<T>, &Vec<T>, &[T]);
