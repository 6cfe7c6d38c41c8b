package message

import "testing"

// FuzzReaders gives every text to every reader that does more than match a table. None may panic.
func FuzzReaders(f *testing.F) {
	for _, seed := range []string{
		"0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint {a: b}. preemption: 0/3 nodes are available.",
		`Error creating: pods "web-" is forbidden: exceeded quota: q, requested: cpu=1, used: cpu=2, limited: cpu=2`,
		`Failed to pull image "a.test/b:1": rpc error: code = NotFound desc = not found`,
		`MountVolume.SetUp failed for volume "v" : secret "s" not found`,
		`Liveness probe failed: Get "http://10.0.0.1:80/": dial tcp: connection refused`,
		`failed to create containerd task: exec: "x": executable file not found in $PATH`,
		"Some resources are remaining: pods. has 1 resource instances",
		"pod didn't trigger scale-up: 1 max node group size reached",
		"time: 2026-01-01 10:00:00 +0000 UTC\nnodeGroups:\n- name: a\n  health: {maxSize: 1}\n",
		"couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor a, 1 more needed",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(string) Fact{Attach, Claim, InactiveQueue, Preemption, Probe, Pull, Queue, Sandbox, SupplyObstacle, Taint, Teardown, UnreadyNode, Volume} {
			read(text)
		}
		for _, read := range []func(string) string{Container, Created, Innermost, PodNamed, Program, Registry} {
			read(text)
		}
		Admission(text)
		ClosedGates(text)
		ContainerError(text, "")
		Disruption(Eviction, text)
		Ending("Evicted", text)
		StartFailureInLog([]string{text})
		Misplaced(text)
		NamespaceCondition(text)
		ReadStatus(text)
		Scheduling(text)
		Supply(text)
		SupplyRefusal(text)
		if said, ok := Recognise(text); ok && said.Reason == "" && said.Message == "" {
			t.Errorf("%q is recognised as nothing", text)
		}
	})
}
