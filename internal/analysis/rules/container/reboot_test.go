package container_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
)

func TestAReboot(t *testing.T) {
	const (
		backOff = "Back-off restarting failed container app in pod web"
		changed = "Pod sandbox changed, it will be killed and re-created."
	)
	old := func(name string) *Builder { return Pod(name, "200h").On("a") }
	// It had run for 20 minutes, since the reboot before.
	restarted := func(name, exit string) *Builder {
		return old(name).Ready("restartCount: 3, lastState: {terminated: {startedAt: @22m, finishedAt: @2m, " + exit + "}}")
	}
	looping := func(name string) *Builder {
		return old(name).Ready("restartCount: 600, lastState: {terminated: {startedAt: @22m, finishedAt: @2m, reason: Error, exitCode: 137}}")
	}
	backingOff := func(exit string) *Builder {
		return old("web").Started("restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {" + exit + "}}")
	}
	rebooted := func(node, ago string) *Builder {
		return Node(node).Once(ago, "Rebooted", "Node "+node+" has been rebooted, boot id: 1")
	}
	const lost = "reason: Unknown, exitCode: 255, startedAt: @22m, finishedAt: @20s"
	Run(t, []Case{
		{Name: "the runtime lost the container", Given: on(restarted("web", "reason: Unknown, exitCode: 255"))},
		{Name: "the node says that it has booted", Given: []Part{restarted("web", "reason: Error, exitCode: 143"), rebooted("a", "90s")}},
		{Name: "another node's boot explains nothing", Given: on(restarted("web", "reason: Error, exitCode: 143"), rebooted("b", "90s")), Want: []string{"CrashLoop"}},
		{Name: "the sandbox was made anew", Given: on(restarted("web", "reason: Error, exitCode: 255").Once("90s", "SandboxChanged", changed))},
		{Name: "a sandbox that keeps changing is no reboot", Given: on(restarted("web", "reason: Error, exitCode: 137").Event("90s", "SandboxChanged", changed)), Want: []string{"CrashLoop"}},
		{Name: "workloads restarted together", Given: on(restarted("web", "reason: Error, exitCode: 255"), restarted("api", "reason: Error, exitCode: 255"))},
		{Name: "no node reboots every 20 minutes", Want: []string{"CrashLoop", "CrashLoop"}, Given: on(looping("web"), looping("api"))},
		{Name: "workloads that fail together have crashed", Given: on(restarted("web", "reason: Error, exitCode: 1"), restarted("api", "reason: Error, exitCode: 1")), Want: []string{"CrashLoop", "CrashLoop"}},
		{Name: "a kill for memory is one whenever it comes", Given: []Part{restarted("web", "reason: OOMKilled, exitCode: 137"), rebooted("a", "90s")}, Want: []string{"OOMKilled"}},
		{Name: "the first start after it is held back", Given: on(backingOff(lost)), Waiting: 1},
		{Name: "a loop from before it is still one", Given: on(backingOff(lost).Event("10s", "BackOff", backOff).Since("3h")), Want: []string{"CrashLoop"}, Omits: []string{"keeps exiting with code 255"}},
		{Name: "so is a loop since", Given: []Part{backingOff("reason: Error, exitCode: 1, startedAt: @22s, finishedAt: @20s"), rebooted("a", "90s")}, Want: []string{"CrashLoop"}},
		{Name: "it failed while the node came up, and has run since", Given: []Part{
			old("web").Ready("restartCount: 3, lastState: {terminated: {reason: Error, exitCode: 1, startedAt: @250s, finishedAt: @4m}}"), rebooted("a", "5m")}},
	})
}
