package cache

func (c *Cache) sizeOf(keyBytes, valueBytes int) int32 {
	if c.copiesLongKeys && keyBytes > 2*shortKey {
		keyBytes *= 2
	}
	return int32(c.overhead + keyBytes + valueBytes)
}

func (c *Cache) valueBytes(e *Entry) int { return int(e.size - c.sizeOf(len(e.key), 0)) }

// decodedSize returns the size of an entry that has just been read.
func (c *Cache) decodedSize(e *Entry, encoded int) int32 {
	var measured int
	measured, e.unmeasured = c.sizer.Estimate(e.Value)
	return c.sizeOf(len(e.key), max(measured, encoded))
}

// measure sizes a dirty entry whose value has changed.
func (c *Cache) measure(e *Entry) {
	if text, isText := e.Value.(*string); isText {
		c.resize(e, max(len(*text), c.typicalSize))
		return
	}
	var measured int
	measured, e.unmeasured = c.sizer.Estimate(e.Value)
	c.resize(e, max(measured, c.typicalSize))
}

// onEncoded corrects the size of a dirty entry, and returns by how much the estimate was greater.
func (c *Cache) onEncoded(e *Entry, encoded int) (excess int) {
	excess = c.valueBytes(e) - encoded
	if excess < 0 || c.sizer == nil {
		c.resize(e, encoded)
	}
	return excess
}

// onFlushed learns from the values that a commit has encoded.
func (c *Cache) onFlushed(values, encoded, excess int) {
	if values == 0 {
		return
	}
	// Values this much larger than their bytes point to memory that they share, such as a lookup table.
	const plausibleRatio, plausibleExcess = 64, 16 << 10
	if excess > plausibleRatio*max(encoded, values*c.typicalSize)+plausibleExcess*values {
		c.sizer = nil
	}
	c.typicalSize = encoded / values
}

func (c *Cache) resize(e *Entry, valueBytes int) {
	size := c.sizeOf(len(e.key), valueBytes)
	c.charge(0, int64(size-e.size))
	e.size = size
}

// countDirty notes a change in the number of dirty entries, and how much less their records take than they do.
func (c *Cache) countDirty(entries int) {
	const recordFraming = 16
	c.config.Budget.Changed.Count += int64(entries)
	c.config.Budget.unlogged += int64(entries * (c.overhead - recordFraming))
}
