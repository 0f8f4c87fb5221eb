fn main() -> std::process::ExitCode {
    maverick_cli::main()
}
