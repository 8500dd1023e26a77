"""What `stream_shield.training` offers."""

import stream_shield.training.envs  # noqa: F401
from stream_shield.training.almgren_chriss import AlmgrenChriss
from stream_shield.training.almgren_chriss_env import AlmgrenChrissEnv
from stream_shield.training.evaluation.evaluate import evaluate
from stream_shield.training.evaluation.result import Task
from stream_shield.training.execution_env import ExecutionEnv, shielded_execution_env
from stream_shield.training.fill_model import FillModel
from stream_shield.training.objectives.budget_wrappers import LagrangianReward, RealisedRisk
from stream_shield.training.objectives.episode_wrappers import EpisodeCVaR, EpisodeMeanVariance, EpisodeRisk
from stream_shield.training.objectives.gaussian import (
    Market,
    cvar_exposure,
    exponential_exposure,
    implied_risk_aversion,
    mean_variance_exposure,
)
from stream_shield.training.objectives.primal_dual import Solution, solve_exposure
from stream_shield.training.objectives.reward_wrappers import CVaRReward, ExponentialUtilityReward, MeanVarianceReward
from stream_shield.training.objectives.risks import CVaR, Drawdown, Leverage, Volatility
from stream_shield.training.objectives.shadow_price import NotConvergedError, ShadowPrice
from stream_shield.training.quote_env import QuoteEnv
from stream_shield.training.recording import Recording
from stream_shield.training.regime_env import CALM, TURBULENT, RegimeEnv
from stream_shield.training.shield_wrapper import ShieldWrapper

__all__ = [
    "CALM",
    "TURBULENT",
    "AlmgrenChriss",
    "AlmgrenChrissEnv",
    "CVaR",
    "CVaRReward",
    "Drawdown",
    "EpisodeCVaR",
    "EpisodeMeanVariance",
    "EpisodeRisk",
    "ExecutionEnv",
    "ExponentialUtilityReward",
    "FillModel",
    "LagrangianReward",
    "Leverage",
    "Market",
    "MeanVarianceReward",
    "NotConvergedError",
    "QuoteEnv",
    "RealisedRisk",
    "Recording",
    "RegimeEnv",
    "ShadowPrice",
    "ShieldWrapper",
    "Solution",
    "Task",
    "Volatility",
    "cvar_exposure",
    "evaluate",
    "exponential_exposure",
    "implied_risk_aversion",
    "mean_variance_exposure",
    "shielded_execution_env",
    "solve_exposure",
]
