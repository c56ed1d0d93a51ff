package stress

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/cpu"
	"github.com/flashcore-go/flashcore/internal/tuning"
	"github.com/flashcore-go/flashcore/internal/workload"
	"github.com/flashcore-go/flashcore/tensorfile"
)

const smallHeader = `{"x":{"dtype":"F32","shape":[1,1,2,2],"data_offsets":[0,16]},"n":{"dtype":"I64","shape":[],"data_offsets":[16,24]},"__metadata__":{"a":"b"}}`

// writeTensors writes a safetensors file whose header claims to be so many bytes longer than it is.
func writeTensors(t *testing.T, path string, header []byte, lie int64, dataBytes uint8) {
	contents := append(binary.LittleEndian.AppendUint64(nil, uint64(int64(len(header))+lie)), header...)
	must(t, os.WriteFile(path, append(contents, make([]byte, dataBytes)...), 0o600))
}

func FuzzTensorFile(f *testing.F) {
	f.Add([]byte(smallHeader), int64(0), uint8(24))
	f.Add([]byte(`{"e":{"dtype":"BF16","shape":[0,4294967296,4294967296],"data_offsets":[0,0]}}  `), int64(0), uint8(0))
	f.Add([]byte(`{"o":{"dtype":"BOOL","shape":[9223372036854775809,2],"data_offsets":[0,2]}}`), int64(0), uint8(2))
	path := filepath.Join(f.TempDir(), "in.safetensors")
	f.Fuzz(func(t *testing.T, header []byte, lie int64, dataBytes uint8) {
		writeTensors(t, path, header, lie, dataBytes)
		file, err := tensorfile.Open(path)
		if err != nil {
			return
		}
		for _, name := range file.Names() {
			if x, err := file.Tensor(name); err == nil {
				if _, err = x.To(flashcore.CPU); err != nil || x.Len()*x.DType().Size() > len(header)+int(dataBytes) {
					t.Errorf("%q is %v, and copying it gave %v", name, x, err)
				}
			}
		}
		must(t, file.Close())
	})
}

func TestTensorsOfAFileCannotBeWrittenOrOutliveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in.safetensors")
	writeTensors(t, path, []byte(smallHeader), 0, 24)
	file, err := tensorfile.Open(path)
	must(t, err)
	x, err := file.Tensor("x")
	must(t, err)
	wantError(t, flashcore.RoPE(x, x, flashcore.RoPEOptions{}), flashcore.ErrInvalid, "out is read-only")
	must(t, file.Close(), file.Close())
	_, err = flashcore.Read[float32](x)
	wantError(t, err, flashcore.ErrClosed, "closed")
	_, err = file.Tensor("x")
	wantError(t, err, flashcore.ErrClosed, path)
}

// tuningFor is a file that sets every knob of some trials.
func tuningFor(f *testing.F, trials []workload.Trial) []byte {
	file := tuning.File{Format: tuning.Format}
	for _, trial := range trials {
		choice := &tuning.Choice{Listing: true}
		trial.Within(tuning.Forcing{Context: f.Context(), Choice: choice})
		must(f, trial.StartOn(nil))
		trial.Within(f.Context())
		entry := tuning.Entry{Device: backend.TuningKey(cpu.Device), Kernels: tuning.Kernels, Class: choice.Class, Settings: tuning.Settings{}}
		for _, knob := range choice.Knobs {
			entry.Settings[knob.Name] = knob.Values[0]
		}
		file.Entries = append(file.Entries, entry)
	}
	text, err := json.Marshal(file)
	must(f, err)
	return text
}

func FuzzTuningFile(f *testing.F) {
	var trials []workload.Trial
	for _, problem := range []workload.Problem{
		workload.Spec{DType: flashcore.Float32, Shape: workload.Shape{B: 1, H: 1, Hkv: 1, Sq: 17, Sk: 140, D: 8}},
		workload.MatMulSpec{DType: flashcore.Float32, M: 17, N: 5, K: 200},
	} {
		trials = append(trials, problem.Draw(0)(flashcore.CPU, ""))
	}
	f.Add(tuningFor(f, trials))
	path := filepath.Join(f.TempDir(), "tuning.json")
	f.Cleanup(func() { must(f, flashcore.UseTuningFile("")) })
	f.Fuzz(func(t *testing.T, text []byte) {
		must(t, os.WriteFile(path, text, 0o600))
		if err := flashcore.UseTuningFile(path); err == nil && flashcore.CPU.Tuning() == "" {
			t.Error("the device does not say what it takes from the file")
		}
		for _, trial := range trials {
			_, err := trial.Check()
			must(t, err)
		}
	})
}

// A scaling comes from a model's config.json. One that is taken must give numbers.
func FuzzRoPEScaling(f *testing.F) {
	const lengths = `"original_max_position_embeddings":64,"max_position_embeddings":256,"seq_len":100`
	f.Add(`{"type":"linear","factor":2,"rope_theta":100,"partial_rotary_factor":0.5}`)
	f.Add(`{"rope_type":"dynamic","factor":2,` + lengths + `}`)
	f.Add(`{"rope_type":"llama3","factor":8,"low_freq_factor":1,"high_freq_factor":4,` + lengths + `}`)
	f.Add(`{"rope_type":"yarn","factor":4,"beta_fast":32,"beta_slow":1,"mscale":1,"mscale_all_dim":2,"truncate":false,` + lengths + `}`)
	f.Add(`{"rope_type":"longrope","short_factor":[1,2,3,4],"long_factor":[2,3,4,5],"attention_factor":1.5,` + lengths + `}`)
	f.Fuzz(func(t *testing.T, text string) {
		var scaling flashcore.RoPEScaling
		if json.Unmarshal([]byte(text), &scaling) != nil {
			return
		}
		values := []float64{1, 0, 1, 0, 0, 1, 0, 1}
		x := flashcore.Wrap(values, 1, 1, 1, 8)
		err := flashcore.RoPE(x, x, flashcore.RoPEOptions{Scaling: &scaling, Offset: 99})
		if err != nil && !errors.Is(err, flashcore.ErrInvalid) {
			t.Errorf("the error is %v", err)
		}
		for _, value := range values {
			if math.IsNaN(value) || math.IsInf(value, 0) {
				t.Fatalf("%+v gave %v", scaling, values)
			}
		}
	})
}
