package topicfile

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualsFilesAreRead(t *testing.T) {
	page, err := os.ReadFile("../../docs/topic-files.md")
	check(t, err)
	blocks := regexp.MustCompile("(?ms)^```(?:csv|yaml)\n(.*?)^```").FindAllSubmatch(page, -1)
	if len(blocks) < 2 {
		t.Fatalf("the page shows %d files", len(blocks))
	}
	for _, block := range blocks {
		if manifest, notes, err := ReadManifest(block[1], Options{}); err != nil || len(notes) > 0 || len(manifest.Topics) == 0 {
			t.Errorf("got %d topics and the notes %q (error: %v) from\n%s", len(manifest.Topics), notes, err, block[1])
		}
	}
}
