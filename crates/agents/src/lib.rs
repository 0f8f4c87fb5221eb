//! Providers, the ACP client and the MCP inbox.
