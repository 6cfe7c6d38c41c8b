package integration

import (
	"strings"
	"testing"
	"time"
)

func TestADeletedCRDNamesTheInstanceThatHoldsIt(t *testing.T) {
	s := newStage(t)
	s.apply(customType("Hook"))
	s.awaitServed("hooks.example.test")
	s.apply("example.test/v1 Hook thumbnailer: metadata: {finalizers: [example.test/unregister]}")
	s.sh("kubectl delete crd hooks.example.test --wait=false; k wait hook/thumbnailer --for=jsonpath={.metadata.deletionTimestamp}")

	f := s.expect(want{"FinalizerStuck CustomResourceDefinition hooks.example.test", "", []string{"Hook $NS/thumbnailer", "example.test/unregister"}}, "crd/hooks.example.test", later(2*time.Minute))
	last := f.Fixes[len(f.Fixes)-1]
	if !last.Weakens || strings.Contains(last.Commands[0], "customresourcecleanup") {
		t.Fatalf("the last resort is %+v", last)
	}
	s.sh(last.Commands[0] + "; kubectl wait --for=delete crd/hooks.example.test")
}

func TestTheFirstFixOfAMountedPVCKeepsItsData(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two, before: append([]string{deployment("web", 1, mountsData)}, disk...)})
	s.sh(`kubectl patch pv disk-$NS -p '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'; k delete pvc data --wait=false`)

	f := s.expect(want{"FinalizerStuck PersistentVolumeClaim $NS/data", "", []string{"reclaim policy Delete"}}, later(2*time.Minute))
	s.sh(strings.Join(f.Fixes[0].Commands, "\n"))
	s.sh(strings.Join(f.Fixes[len(f.Fixes)-1].Commands, "\n"))
	s.sh("k wait --for=delete pvc/data; kubectl wait pv/disk-$NS --for=jsonpath={.status.phase}=Released")
}

func TestAnInitContainerWithinTheLimitRangeIsAdmitted(t *testing.T) {
	s := newStage(t)
	s.set(scene{nodes: two, before: []string{"v1 LimitRange house: spec: {limits: [{type: Container, default: {memory: 512Mi}}]}"},
		stuck: []string{deployment("web", 1, "initContainers: [{name: migrate, image: app, resources: {requests: {memory: 768Mi}}}]")}})
	fixes := verified(s.stuckFinding("LimitRangeViolation"))
	if len(fixes) == 0 {
		t.Fatal("no fix is verified")
	}
	s.prove(fixes[0])
}
