package paste_test

import (
	"fmt"
	"strings"
	"testing"
)

const description = `Name:         web%d-5d8c6b7f49-6wzrk
Namespace:    shop
Node:         node-a/10.0.0.1
Status:       Running
Containers:
  app:
    Image:          registry.example.com/web:1
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       Error
      Exit Code:    1
    Restart Count:  7
Events:
  Warning  BackOff  2m (x40 over 12m)  kubelet  Back-off restarting failed container

`

// kubeletLines take the number of a pod and that of the line.
var kubeletLines = []string{
	`pod_workers.go:1301] "Error syncing pod, skipping" err="failed to \"StartContainer\" for \"app\" with CrashLoopBackOff: \"back-off 5m0s restarting failed container=app\"" pod="shop/web%[1]d-0"`,
	`scope.go:117] "RemoveContainer" containerID="%064[2]x"`,
	`kuberuntime_sandbox.go:72] "Failed to create sandbox for pod" err="rpc error: code = Unknown desc = failed to setup network for sandbox \"%064[2]x\": plugin type=\"bridge\" failed (add): failed to allocate for range 0: no IP addresses available in range set: 10.42.0.1-10.42.0.254" pod="shop/api%[1]d-0"`,
	`kubelet.go:2453] "SyncLoop (PLEG): event for pod" pod="shop/web%[1]d-0" event={"Type":"ContainerDied","Data":"%064[2]x"}`,
	`nestedpendingoperations.go:348] Error: MountVolume.SetUp failed for volume "data" (UniqueName: "kubernetes.io/csi/data") pod "db%[1]d-0" (UID: "1") : rpc error: code = Internal desc = request %[2]d timed out`,
}

func journalLine(i, pod int) string {
	at := fmt.Sprintf("10:%02d:%02d", i/600%60, i/10%60)
	return "Mar 10 " + at + " node-a kubelet[812]: E0310 " + at + ".123456     812 " + fmt.Sprintf(kubeletLines[i%len(kubeletLines)], pod, i) + "\n"
}

// BenchmarkRead shows by its bytes a second that time grows linearly with the size of a text, whatever its shape.
func BenchmarkRead(b *testing.B) {
	all := strings.Join(samples(b), "\n\n")
	for _, shape := range []struct {
		name, head string
		part       func(i int) string
	}{
		{"cases", "", func(i int) string {
			return strings.ReplaceAll(all[i*4000%(len(all)-4000):][:4000], "-", fmt.Sprint("-", i/200))
		}},
		{"rows", "NAME READY STATUS RESTARTS AGE\n", func(i int) string { return fmt.Sprintf("web%d-5d8c6b7f49-6wzrk 0/1 CrashLoopBackOff 3 47m\n", i) }},
		{"events", "", func(i int) string {
			return fmt.Sprintf("1m Warning FailedScheduling pod/p%d 0/3 nodes are available: 3 Too many pods.\n", i)
		}},
		{"one pod's events", "Name: p\nStatus: Pending\nEvents:\n", func(int) string { return "Warning Unhealthy 1m kubelet Readiness probe failed: x\n" }},
		{"evictions", "", func(i int) string {
			return fmt.Sprintf("1m Normal Evicted pod/web-5d8c6b7f49-%05d Evicted pod: Underutilized\n", i)
		}},
		{"one line", "", func(int) string {
			return "2024-04-21 13:50:46,459 INFO Received eviction webhook for Pod a-0 in namespace b "
		}},
		{"journal of many pods", "", func(i int) string { return journalLine(i, i/50) }},
		{"journal of one pod", "", func(i int) string { return journalLine(i, 0) }},
		{"rows of one node", "NAME READY STATUS RESTARTS AGE IP NODE\n", func(i int) string {
			return fmt.Sprintf("web%d-5d8c6b7f49-6wzrk 0/1 ContainerCreating 0 47m <none> node-a\n", i)
		}},
		{"redacted rows", "NAME READY STATUS RESTARTS AGE\n", func(int) string { return "<redacted>   0/1   CrashLoopBackOff   3 (2m ago)   47m\n" }},
		{"descriptions", "", func(i int) string { return fmt.Sprintf(description, i) }},
		{"log", "web-0 0/1 CrashLoopBackOff 7 14m\n$ kubectl logs web-0\n", func(i int) string { return fmt.Sprintf("request %d failed: connection refused by db:5432\n\n", i) }},
		{"unfinished YAML", "", func(int) string { return "status:\n  state:\n" }},
		{"prose", "", func(int) string { return "We think that the pod is stuck, but nobody knows why.\n" }},
	} {
		for _, size := range []int{400 << 10, 4000 << 10} {
			var text strings.Builder
			text.WriteString(shape.head)
			for i := 0; text.Len() < size; i++ {
				text.WriteString(shape.part(i))
			}
			b.Run(fmt.Sprintf("%s/%dKiB", shape.name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(text.Len()))
				for b.Loop() {
					_, _ = diagnoseText(b.Context(), text.String())
				}
			})
		}
	}
}
