package parquet

import "github.com/parquet-go/parquet-go/format"

// chunkReader cuts a column of a block into its pages.
type chunkReader struct {
	unread     []byte
	valuesLeft int64 // in unread
}

// storedPage is a page that has not been decoded. It has at least one row.
type storedPage struct {
	repetitions, definitions, values []byte
	rows, count                      int // count includes nulls
	isCompressed                     bool
}

func (c *chunkReader) cutPage(leaf *node) (storedPage, error) {
	var header format.PageHeader
	headerSize, err := decodeThrift(c.unread, &header)
	if err != nil {
		return storedPage{}, damaged("a page's header: %v", err)
	}
	in := cursor{rest: c.unread}
	in.take(uint64(headerSize))
	body, data := cursor{rest: in.take(uint64(header.CompressedPageSize))}, &header.DataPageHeaderV2.V
	page := storedPage{rows: int(data.NumRows), count: int(data.NumValues), isCompressed: data.IsCompressed.V}
	page.repetitions = body.take(uint64(data.RepetitionLevelsByteLength))
	page.definitions = body.take(uint64(data.DefinitionLevelsByteLength))
	page.values = body.rest
	switch {
	case header.Type != format.DataPageV2 || data.Encoding != leaf.encoding():
		return storedPage{}, damaged("a page is a %v in the encoding %v", header.Type, data.Encoding)
	case in.short || page.rows <= 0 || page.count < page.rows || int64(page.count) > c.valuesLeft:
		return storedPage{}, damaged("a page does not fit its column")
	case body.short:
		return storedPage{}, damaged("a page is shorter than its levels")
	}
	c.unread, c.valuesLeft = in.rest, c.valuesLeft-int64(page.count)
	return page, nil
}

// plainSize is the size of the values before compression, or 0 if they will turn out to be damaged.
func (p *storedPage) plainSize() int64 {
	if !p.isCompressed {
		return int64(len(p.values))
	}
	size, _ := decompressedSize(p.values)
	return int64(size)
}
