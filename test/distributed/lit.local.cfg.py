# lit defines config and lit_config.
# mypy: disable-error-code="name-defined"
import shutil
import subprocess
from pathlib import Path
from shlex import quote

wrapper = shutil.which("mpicc", path=config.environment["PATH"])
# A bundle records programs that run alone.
if wrapper and "mpirun" in config.available_features and "bundle" not in lit_config.params:
    # Only Open MPI's wrapper knows this option.
    flags = [
        subprocess.run([wrapper, f"--showme:{part}"], capture_output=True, text=True, check=False)
        for part in ["compile", "link"]
    ]
    if all(result.returncode == 0 for result in flags):
        config.available_features.add("mpi")
        config.substitutions += [
            ("%mpi_include", f"-DOMPI_SKIP_MPICXX {flags[0].stdout.strip()}"),
            ("%mpi_link", flags[1].stdout.strip()),
            ("%mpirun", "mpirun --allow-run-as-root --oversubscribe --timeout 300"),
        ]
        # The ranks share one machine, and perhaps one core.
        config.environment.update(
            OMPI_MCA_pml="ob1",
            OMPI_MCA_btl="self,vader",
            OMPI_MCA_btl_vader_single_copy_mechanism="none",
            OMPI_MCA_mpi_yield_when_idle="1",
            OMPI_MCA_hwloc_base_binding_policy="none",
            OMPI_MCA_plm_rsh_agent="false",
        )

nccl = Path(lit_config.params["nccl"])
folders = [quote(str(nccl / name)) for name in ["lib64", "lib"]]
search = " ".join(f"-L{folder} -Wl,-rpath,{folder}" for folder in folders)
config.substitutions += [
    ("%nccl_flags", f"-idirafter {quote(str(nccl / 'include'))} {search} -lnccl"),
]
