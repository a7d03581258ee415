/* Has the compiler describe each kernel's parameters. signature.py reads the description. */
namespace joulefront {

struct Parameter {
    int is_pointer;
    int kind;         /* of the numbers in it, as NumPy spells it; 'V' if that is unknown */
    int number_bytes; /* of one of those numbers */
    int bytes;        /* of the value, or of what the pointer points to */
    int alignment;
};

struct Signature {
    int count;
    Parameter parameters[48];
};

template <class T> struct Bare { using type = T; };
template <class T> struct Bare<const T> { using type = T; };
template <class T> struct Bare<volatile T> { using type = T; };

template <class T, class = void> struct Number { enum { kind = 'V', bytes = 1 }; };
template <class T, int count> struct Number<T[count]> : Number<T> {};
/* A vector or complex type is made of the numbers that its `x` or `re` is. */
template <class T> struct Number<T, decltype(void(sizeof(T::x)))> : Number<decltype(T::x)> {};
template <class T> struct Number<T, decltype(void(sizeof(T::re)))> : Number<decltype(T::re)> {};

#define JOULEFRONT_NUMBER(type, letter)                                                            \
    template <> struct Number<type> { enum { kind = letter, bytes = sizeof(type) }; };
#define JOULEFRONT_INTEGER(type)                                                                   \
    JOULEFRONT_NUMBER(signed type, 'i') JOULEFRONT_NUMBER(unsigned type, 'u')
JOULEFRONT_NUMBER(bool, 'b')
JOULEFRONT_NUMBER(float, 'f')
JOULEFRONT_NUMBER(double, 'f')
JOULEFRONT_INTEGER(char)
JOULEFRONT_INTEGER(short)
JOULEFRONT_INTEGER(int)
JOULEFRONT_INTEGER(long)
JOULEFRONT_INTEGER(long long)

template <class T> struct Describe {
    __device__ static constexpr Parameter parameter(int is_pointer = 0)
    {
        return {is_pointer, Number<T>::kind, Number<T>::bytes, sizeof(T), alignof(T)};
    }
};
template <> struct Describe<void> : Describe<char> {};
template <class T> struct Describe<T *> {
    __device__ static constexpr Parameter parameter()
    {
        return Describe<typename Bare<T>::type>::parameter(1);
    }
};

template <class Kernel> struct Of;
template <class... T> struct Of<void (*)(T...)> {
    __device__ static constexpr Signature signature()
    {
        return {sizeof...(T), {Describe<T>::parameter()...}};
    }
};

} // namespace joulefront
