fn main() -> std::process::ExitCode {
    bench_action::main()
}
