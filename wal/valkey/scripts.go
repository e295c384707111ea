package valkey

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/valkey-io/valkey-go"

	"github.com/penstock-io/penstock/wal"
)

// Scripts run when Valkey is full, since they are how it is emptied. They do not roll back, so each checks all
// before its first write. Offsets stay strings, because Lua's numbers are floats. Any of them may run twice, or long
// after its caller gave up. Each that succeeds writes, which gives the WAIT that follows something to wait for.
//
// The record has these fields:
//
//	format                 of the record
//	epoch                  of the highest fence
//	writer, token          the epoch of the last Begin, and a random name for that call
//	needs                  the offset that this Begin was to fill the stream to
//	run, history, covered  the history under which the writer last checked the stream
//	lost                   present if a fence found the stream missing since
const scriptHeader = "#!lua flags=allow-oom\n"

// prelude gives the scripts of a stream its record, and refuses an epoch that has been fenced.
const prelude = scriptHeader + `
local stream, record, epoch = KEYS[1], KEYS[2], ARGV[1]
local function map(list)
  local m = {}
  for i = 1, #list, 2 do m[list[i]] = list[i + 1] end
  return m
end
local function describe()
  if redis.call('EXISTS', stream) == 0 then return nil end
  local s = map(redis.call('XINFO', 'STREAM', stream, 'FULL', 'COUNT', 1))
  s.epoch, s.offset = string.match(s['last-generated-id'], '(%d+)-(%d+)')
  return s
end
local function create()
  redis.call('XGROUP', 'CREATE', stream, 'none', '0', 'MKSTREAM')
  redis.call('XGROUP', 'DESTROY', stream, 'none')
end
local fields = redis.call('HGETALL', record)
local r = map(fields)
if r.format and r.format ~= '1' then return {'result', 'newer'} end
if r.epoch and tonumber(r.epoch) > tonumber(epoch) then return {'result', 'fenced', 'epoch', r.epoch} end
`

// fenceScript raises the stream's newest id to <epoch>-<end offset>. That adds no entry, and no trim undoes it.
// It returns the record, the stream's counts, and the headers of its first and last entries.
const fenceScript = prelude + `
local s = describe()
if s and tonumber(s.epoch) > tonumber(epoch) then return {'result', 'fenced', 'epoch', s.epoch} end
local function put(name, value) fields[#fields + 1] = name; fields[#fields + 1] = tostring(value) end
if not s then
  create()
  s = describe()
  redis.call('HSET', record, 'lost', '1')
  put('lost', '1')
end
redis.call('XSETID', stream, epoch .. '-' .. s.offset)
redis.call('HSET', record, 'format', '1', 'epoch', epoch)
put('result', 'ok'); put('end', s.offset); put('length', s.length); put('added', s['entries-added'])
if s.length > 0 then
  for name, e in pairs({first = s.entries[1], last = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]}) do
    put(name .. '.id', e[1]); put(name .. '.format', e[2][1])
    put(name .. '.header', string.sub(e[2][2], 1, 32)); put(name .. '.bytes', #e[2][2])
  end
end
return fields
`

// beginScript swaps the token, so a Begin that arrives after a later one of the same epoch wipes nothing.
const beginScript = prelude + `
local old, new, keep, from, to = ARGV[2], ARGV[3], ARGV[4] == '1', ARGV[5], ARGV[6]
if r.token ~= new then
  local s = describe()
  if not s or r.epoch ~= epoch or (r.token or '') ~= old or keep and s['last-generated-id'] ~= epoch .. '-' .. from then
    return {'result', 'changed'}
  end
  if not keep then
    redis.call('UNLINK', stream)
    create()
    redis.call('XSETID', stream, epoch .. '-' .. from)
  end
  redis.call('HDEL', record, 'lost')
  redis.call('HSET', record, 'writer', epoch, 'needs', to, 'run', ARGV[7], 'history', ARGV[8], 'covered', ARGV[9])
end
redis.call('HSET', record, 'token', new)
return {'result', 'ok'}
`

// checkScript records a history if the stream ends with what was confirmed, or with the one entry sent after that.
// The count of entries shows one that went missing before the newest.
const checkScript = prelude + `
local token, confirmed, count, sent = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local s = describe()
if not s or r.token ~= token or r.lost or s.epoch ~= epoch then return {'result', 'missing'} end
local result
if s.offset == confirmed and s['entries-added'] == count then result = 'ok'
elseif s.offset == sent and s['entries-added'] == count + 1 then result = 'landed'
else return {'result', 'differs', 'end', s.offset} end
redis.call('HSET', record, 'run', ARGV[6], 'history', ARGV[7], 'covered', ARGV[8])
return {'result', result}
`

// trimScript works in steps, because Valkey does nothing else meanwhile. The last step is exact.
const trimScript = prelude + `
if r.token ~= ARGV[2] then return {'result', 'missing'} end
if redis.call('XTRIM', stream, 'MINID', '~', ARGV[3], 'LIMIT', 4096) > 2048 then return {'result', 'more'} end
redis.call('XTRIM', stream, 'MINID', ARGV[3])
return {'result', 'ok'}
`

// overdraftScript is an XADD that Valkey takes although it is full.
const overdraftScript = scriptHeader + `return redis.call('XADD', KEYS[1], 'NOMKSTREAM', ARGV[1], ARGV[2], ARGV[3])`

// stampScript returns the stamp, after writing it if there is none.
const stampScript = scriptHeader + `return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET') or ARGV[1]`

// script is the command that runs one of a stream's scripts.
func (s *Stream) script(body string, args ...string) []string {
	return append([]string{"EVAL", body, "2", s.keys.stream, s.keys.record, decimal(int64(s.epoch))}, args...)
}

// checkCommand compares the stream with the confirmed tip and with sent, which may be nil.
func (s *Stream) checkCommand(confirmed tip, sent *entry, h history) []string {
	sentEnd := ""
	if sent != nil {
		sentEnd = decimal(sent.endOffset)
	}
	return s.script(checkScript, s.token, decimal(confirmed.offset), decimal(confirmed.entries), sentEnd, h.run, h.replication, flag(h.covered))
}

// report is what a script of a stream returns.
type report map[string]string

// parseReport turns the results that are failures into errors.
func parseReport(reply valkey.ValkeyResult) (report, error) {
	fields, err := reply.AsStrMap()
	if err != nil {
		return nil, err
	}
	r := report(fields)
	switch r["result"] {
	case "newer":
		return nil, fmt.Errorf("the stream's record: %w", wal.ErrNewerFormat)
	case "fenced":
		return nil, &FencedError{Epoch: int32(r.number("epoch"))}
	case "changed":
		return nil, errors.New("the stream has changed since it was fenced")
	case "missing":
		return nil, gone("the stream is missing, or is not the one that was begun")
	case "differs":
		return nil, gone("the stream, which ends at offset " + r["end"] + ", is not what was confirmed")
	}
	return r, nil
}

// number is 0 for a field that is absent.
func (r report) number(name string) int64 {
	n, _ := strconv.ParseInt(r[name], 10, 64)
	return n
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}
