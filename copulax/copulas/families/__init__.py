"""The pair families. A new one is a file in this folder and a line in this list."""

from copulax.copulas.families.bb1 import BB1
from copulax.copulas.families.bb6 import BB6
from copulax.copulas.families.bb7 import BB7
from copulax.copulas.families.bb8 import BB8
from copulax.copulas.families.clayton import Clayton
from copulax.copulas.families.elliptical import Gaussian, Student
from copulax.copulas.families.frank import Frank
from copulax.copulas.families.gumbel import Gumbel
from copulax.copulas.families.independence import Independence
from copulax.copulas.families.joe import Joe
from copulax.copulas.families.tawn import Tawn, Tawn1, Tawn2
from copulax.copulas.family import Family
from copulax.errors import check_choice

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Independence(),
        Gaussian(),
        Student(),
        Clayton(),
        Gumbel(),
        Frank(),
        Joe(),
        BB1(),
        BB6(),
        BB7(),
        BB8(),
        Tawn(),
        Tawn1(),
        Tawn2(),
    )
}


def get_family(name: str) -> Family:
    """The family of this name; a misspelt name raises with the nearest one."""
    check_choice("family", name, FAMILIES)
    return FAMILIES[name]
