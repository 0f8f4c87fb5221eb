fn main() -> std::process::ExitCode {
    maverick_daemon::main()
}
