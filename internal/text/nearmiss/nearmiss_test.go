package nearmiss

import "testing"

func TestFindKey(t *testing.T) {
	candidates := []string{"nvme-fast", "node-1", "ssd", "topology.kubernetes.io/zone"}
	for want, meant := range map[string]string{"nvme-fats": "nvme-fast", "SSD": "ssd", "node-2": "", "hdd": "", "zone": "topology.kubernetes.io/zone"} {
		if got, _ := FindKey(want, candidates); got != meant {
			t.Errorf("%s: got %q, want %q", want, got, meant)
		}
	}
}
