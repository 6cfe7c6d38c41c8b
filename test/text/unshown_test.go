package text

import "testing"

func TestARowsAgeIsNotTheTimeInItsState(t *testing.T) {
	for row, cause := range map[string]string{
		"0/1   Running   0   19d":                           "ReadinessFailing",
		"0/1   CrashLoopBackOff   6 (2m ago)   19d":         "CrashLoop",
		"0/1   CrashLoopBackOff   6   19d":                  "CrashLoop",
		"0/1   Error   0   19d":                             "CrashLoop",
		"0/1   Unknown   0   19d":                           "Unexplained",
		"1/1   Terminating   0   19d":                       "TerminationStuck",
		"0/1   Evicted   0   19d":                           "NodePressureEviction",
		"1/1   Running   40 (30s ago)   19d\n" + healthyRow: "CrashLoop",
	} {
		reading{text: podHeader + "db   " + row, causes: []string{cause}, omits: []string{"19d"}}.check(t)
	}
}

func TestWhatIsNotShownIsNotClaimed(t *testing.T) {
	const (
		creating = "db   0/1   ContainerCreating   0   43m"
		rebooted = "\n\nLAST SEEN   TYPE   REASON   OBJECT   MESSAGE\n14s   Warning   Rebooted   node/a   Node a has been rebooted, boot id: 1\n"
		pvc      = "Name:   data\nNamespace:   shop\nStorageClass:\nStatus:   Pending\nVolume:\n"
	)
	stall, classMissing := []string{"PostBindStartupStall"}, []string{"StorageClassMissing"}
	checkAll(t, []reading{
		{name: "no IP column", text: podHeader + creating, causes: stall, omits: []string{"IP", "not reported"}},
		{name: "an empty IP column", text: "NAME   READY   STATUS   RESTARTS   AGE   IP   NODE\n" + creating + "   <none>   a", causes: stall, says: []string{"no pod IP"}},
		{name: "an init container may be running", text: podHeader + "db   0/1   Init:0/1   0   43m", causes: stall, says: []string{"init container"}, omits: []string{"no container started"}},
		{name: "no classes", text: pvc, causes: classMissing, omits: []string{"has no default"}},
		{name: "a filtered list of classes", causes: classMissing, omits: []string{"has no default"},
			text: pvc + "$ kubectl get sc | grep fast\nfast   disk.example.com   Delete   Immediate   true   40d\n"},
		{name: "a default class is not replaced", causes: classMissing, omits: []string{"has no default", "annotate"},
			text: pvc + "$ kubectl get sc\nNAME   PROVISIONER   AGE\nfast   disk.example.com   4d\nslow (default)   disk.example.com   4d\n"},
		{name: "a whole list of classes", causes: classMissing, says: []string{"has no default"}, text: pvc + "$ kubectl get sc\nNAME   PROVISIONER   AGE\nfast   disk.example.com   4d\n"},
		{name: "a limit that was cut", causes: []string{"OOMKilled"}, omits: []string{"no limit"},
			text: "Name:   db\nStatus:   Running\nContainers:\n  app:\n    Image:   a:1\n" + killedState + "    ...\n    Environment:   <none>\n"},
		{name: "a volume's class", causes: []string{"NoMatchingVolume"}, omits: []string{"has class"},
			text: "Name:   data\nNamespace:   shop\nStorageClass:   nas\nStatus:   Pending\nVolume:   nas-1\n$ kubectl get pv\nNAME   CAPACITY   STATUS   CLAIM   AGE\nnas-1   1Gi   Available      4d\n"},
		{name: "a table of Jobs hides that one gave up", causes: []string{"CrashLoop"},
			text: "NAME   COMPLETIONS   DURATION   AGE\nexport   0/1   21m   21m\n\n" + podHeader + "export-7kq2w   0/1   Error   0   21m"},
		{name: "a last state that was cut", causes: []string{"ProbeKilled"},
			text: "Name:   db\nStatus:   Running\nContainers:\n  app:\n    Image:   a:1\n    State:   Running\n    ...\n    Ready:   False\n    Restart Count:   7\nEvents:\n" +
				"  Normal   Killing   20s (x7 over 13m)   kubelet   Container app failed liveness probe, will be restarted\n"},
		{name: "a kind with no CRD is no workload", causes: []string{"InvalidManifest"}, says: []string{"Certificate shop/tls", "Install the CustomResourceDefinition"},
			text: `error: resource mapping not found for name: "tls" namespace: "shop" from "cert.yaml": no matches for kind "Certificate" in version "cert-manager.io/v1"`},
		{name: "Terminating for seconds", text: "Name:   db\nStart Time:   Tue, 10 Mar 2026 08:00:00 +0000\nStatus:   Terminating (lasts 2s)\nTermination Grace Period:   30s\n"},
		{name: "a namespace of seconds", text: podHeader + healthyRow + "$ kubectl get ns\nNAME   STATUS   AGE\ntest   Terminating   9s\n"},
		{name: "one restart of an old pod", text: podHeader + "db   1/1   Running   3 (4m ago)   41d"},
		{name: "a restart a month", text: podHeader + "db   1/1   Running   7 (3m ago)   190d"},
		{name: "many reboots", text: podHeader + "db   1/1   Running   47 (4m ago)   41d\napi   1/1   Running   31 (4m ago)   20d"},
		{name: "a node that is still booting", text: podHeader + "db   0/1   Unknown   2   41d\napi   0/1   Error   1 (9d ago)   20d" + rebooted},
		{name: "a crash loop beside a reboot", text: podHeader + "db   1/1   Running   3 (12s ago)   41d\napi   1/1   Running   5 (12s ago)   4m" + rebooted, causes: []string{"CrashLoop"}},
		{name: "a table of webhook configurations names no webhook", causes: []string{"AdmissionDenied"},
			text: "$ kubectl get mutatingwebhookconfigurations\nNo resources found\n$ kubectl get validatingwebhookconfigurations\nNAME   WEBHOOKS   AGE\npolicy   1   4d\n" +
				"$ kubectl get events\n9s   Warning   FailedCreate   replicaset/web-7d9c6b5f48   Error creating: admission webhook \"check.example.com\" denied the request: no owner\n"},
	})
}
