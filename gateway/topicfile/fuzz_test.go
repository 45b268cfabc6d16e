package topicfile

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		cleanCSV, cleanly, "sep=;\nname;tags\na;\"{\"\"k\"\":1}\"\n", workbook(f, "A", nil, cleanRows...),
		"x-a: &a {user: u}\nacls: [{<<: *a, allow: read, topic: t}]\nquotas: [{scope: team, limits: {topics: 1}}]\ntopics: [a]\n",
	} {
		f.Add([]byte(seed), "", "")
	}
	f.Add([]byte(cleanCSV), "csv", "windows-1252")
	f.Add([]byte(`{"topics": [{"name": "a"}]}`), "json", "utf-8")
	f.Fuzz(func(t *testing.T, data []byte, format, encoding string) {
		options := Options{Encoding: encoding}
		options.Format, _ = ParseFormat(format)
		wantNamedTopics(t, data, options)
	})
}

// FuzzWorkbook varies the XML of a sheet and of the shared texts, which few changes to an archive's bytes would reach.
func FuzzWorkbook(f *testing.F) {
	const sheetPart, textsPart = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
	clean := workbook(f, "A", nil, cleanRows...)
	archive, err := zip.NewReader(strings.NewReader(clean), int64(len(clean)))
	check(f, err)
	parts := map[string][]byte{}
	for _, part := range archive.File {
		if !strings.Contains(part.Name, "theme") && !strings.HasPrefix(part.Name, "docProps") {
			parts[part.Name], err = fs.ReadFile(archive, part.Name)
			check(f, err)
		}
	}
	f.Add(parts[sheetPart], parts[textsPart])
	f.Add([]byte(`<worksheet><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="3"><c t="str"><f>1</f><v>a</v></c><c t="inlineStr"><is><t>b</t></is></c></row>`+
		`</sheetData><mergeCells><mergeCell ref="A3:B4"/></mergeCells></worksheet>`), []byte(`<sst><si><t>name</t></si></sst>`))
	f.Fuzz(func(t *testing.T, sheet, texts []byte) {
		parts[sheetPart], parts[textsPart] = sheet, texts
		var data bytes.Buffer
		packer := zip.NewWriter(&data)
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			part, err := packer.CreateHeader(&zip.FileHeader{Name: name})
			check(t, err)
			_, err = part.Write(parts[name])
			check(t, err)
		}
		check(t, packer.Close())
		wantNamedTopics(t, data.Bytes(), Options{})
	})
}

func wantNamedTopics(t *testing.T, data []byte, options Options) {
	file, err := read(data, options)
	if err != nil {
		return
	}
	for _, topic := range file.Topics {
		if topic.Name == "" || topic.Line < 1 {
			t.Fatalf("got the topic %+v", topic)
		}
	}
}

func FuzzCells(f *testing.F) {
	for _, seed := range []string{"a=1; b:2", `{"a":"1;2"}`, "3 days", "1,5h", "12MB", "1.048.576"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if pairs, err := parsePairs(text); err == nil && utf8.ValidString(text) {
			if back, err := parsePairs(formatPairs(pairs)); err != nil || !maps.Equal(back, pairs) {
				t.Fatalf("%q came back as %q, %v", pairs, back, err)
			}
		}
		if ms, err := ParseRetention(text); err == nil {
			if back, err := ParseRetention(FormatRetention(ms)); err != nil || back != ms {
				t.Fatalf("%d ms came back as %d, %v", ms, back, err)
			}
		}
		if size, err := parseSize(text); err == nil && size >= 0 {
			if back, err := parseSize(FormatBytes(size)); err != nil || back != size {
				t.Fatalf("%d bytes came back as %d, %v", size, back, err)
			}
		}
	})
}
