"""The machine around berm: its features, containers, the test host, the VM."""
